//! Commitments: the `podpack.dev/v1` kind, and the saved output of AWS's commands that list them.

mod aws;
mod format;
mod record;
mod regions;
mod resolve;
mod sizes;

use std::sync::Arc;

use jiff::Timestamp;

pub use format::SHAPE;

use crate::error::Fallible;
use crate::options::WhatIf;
use crate::syntax::{Field, Object};
use crate::warnings::Warnings;
use podpack_model::{Catalog, Snapshot, Text};
use record::Record;

#[derive(Default)]
pub struct Commitments {
    written: Vec<Record>,
    aws: aws::Saved,
}

impl Commitments {
    pub fn read(&mut self, object: &Object) -> Fallible<()> {
        self.written.push(format::read(object)?);
        Ok(())
    }

    /// Reads a document without a kind. False if it lists no commitments or rates.
    pub fn read_api_output(&mut self, document: Field, source: &Text) -> Fallible<bool> {
        self.aws.read(document, source)
    }

    /// Gives the snapshot, whose pools and nodes are final, the commitments that are in force.
    pub fn assemble(
        self,
        snapshot: &mut Snapshot,
        catalogs: &[Arc<Catalog>],
        what_if: &WhatIf,
        now: Timestamp,
        warnings: &mut Warnings,
    ) -> Fallible<()> {
        let records = self.into_records(now, warnings)?;
        resolve::add_to(snapshot, records, catalogs, what_if, now, warnings)
    }

    /// All of them as Commitment objects, which read back to the same effect.
    pub fn into_objects(self, now: Timestamp, warnings: &mut Warnings) -> Fallible<Vec<serde_json::Value>> {
        Ok(self.into_records(now, warnings)?.iter().map(format::object).collect())
    }

    /// In order of name.
    fn into_records(self, now: Timestamp, warnings: &mut Warnings) -> Fallible<Vec<Record>> {
        let mut records = self.written;
        records.extend(self.aws.into_records(now, warnings)?);
        records.sort_by(|a, b| a.name.cmp(&b.name));
        match records.windows(2).find(|pair| pair[0].name == pair[1].name) {
            Some([first, second]) => {
                Err(second.place.fail("", format!("is in {} too; keep one of the two", first.place.source)))
            }
            _ => Ok(records),
        }
    }
}
