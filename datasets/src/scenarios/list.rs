//! A `List` written one item at a time, so that a scenario may be larger than memory.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::PrettyFormatter;
use serde_json::{Serializer, Value};

pub(crate) struct ListWriter<'a> {
    out: &'a mut dyn Write,
    indented: bool,
    separator: &'static str,
}

impl<'a> ListWriter<'a> {
    /// `indented` lays the items out as kubectl does. Either way `items` comes before `kind`, as in kubectl.
    pub fn new(out: &'a mut dyn Write, indented: bool) -> io::Result<Self> {
        out.write_all(b"{\n    \"apiVersion\": \"v1\",\n    \"items\": [")?;
        Ok(Self { out, indented, separator: "" })
    }

    pub fn push(&mut self, item: &Value) -> io::Result<()> {
        self.out.write_all(std::mem::replace(&mut self.separator, ",").as_bytes())?;
        let mut text = Vec::new();
        if self.indented {
            item.serialize(&mut Serializer::with_formatter(&mut text, PrettyFormatter::with_indent(b"    ")))?;
        } else {
            serde_json::to_writer(&mut text, item)?;
        }
        for line in text.split(|byte| *byte == b'\n') {
            self.out.write_all(b"\n        ")?;
            self.out.write_all(line)?;
        }
        Ok(())
    }

    pub fn extend(&mut self, items: impl IntoIterator<Item = Value>) -> io::Result<()> {
        items.into_iter().try_for_each(|item| self.push(&item))
    }

    pub fn finish(self) -> io::Result<()> {
        self.out.write_all(b"\n    ],\n    \"kind\": \"List\"\n}\n")?;
        self.out.flush()
    }
}
