//! A plan as JSON. It is here so that it is compiled with full optimisation, which the program's own crate is not.

use std::io::{self, BufWriter, Write};

use crate::Plan;

pub fn write_plan_json(out: &mut dyn Write, plan: &Plan) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    serde_json::to_writer_pretty(&mut out, plan)?;
    writeln!(out)?;
    out.flush()
}
