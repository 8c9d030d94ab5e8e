//! A cluster's objects, cut down to the fields that planning reads, to be saved or shared.

use std::sync::Arc;

use anyhow::Result;
use podpack_model::{Catalog, Warning};
use serde_json::Value;

use crate::anonymize::Anonymizer;
use crate::connection::Connection;
use crate::listing;
use podpack_ingest::schema::Shape;

pub struct SavedObjects {
    /// Each object as one line of JSON, which is a tenth the size of its tree.
    pub objects: Vec<Box<str>>,
    pub warnings: Vec<Warning>,
}

/// Reads the whole cluster, and adds these Commitment objects. With `anonymize_for`, it replaces every name but those
/// that these catalogs use.
pub fn snapshot(
    connection: &Connection,
    commitments: Vec<Value>,
    anonymize_for: Option<&[Arc<Catalog>]>,
) -> Result<SavedObjects> {
    let mut collector = Collector::new(anonymize_for);
    commitments.into_iter().for_each(|object| collector.add(podpack_ingest::COMMITMENT_SHAPE, object));
    let warnings = listing::read_pages(connection, &mut |kind, items| {
        items.into_iter().for_each(|item| collector.add(kind.shape, item));
        Ok(())
    })?;
    Ok(SavedObjects { objects: collector.finish()?, warnings })
}

/// Trims objects as they come, and anonymizes them once it has seen them all.
pub struct Collector {
    anonymizer: Option<Anonymizer>,
    objects: Vec<(Shape, Box<str>)>,
}

impl Collector {
    pub fn new(anonymize_for: Option<&[Arc<Catalog>]>) -> Self {
        Self { anonymizer: anonymize_for.map(Anonymizer::for_use_with), objects: Vec::new() }
    }

    pub fn add(&mut self, shape: Shape, mut object: Value) {
        if let Some((shape, configuration)) = podpack_ingest::scheduler_configuration_in(&object) {
            self.add(shape, configuration);
        }
        let header = ["apiVersion", "kind"].map(|key| (key, object[key].take()));
        shape.trim(&mut object);
        header.into_iter().for_each(|(key, value)| object[key] = value);
        self.objects.push((shape, object.to_string().into()));
        if let Some(anonymizer) = &mut self.anonymizer {
            anonymizer.learn(shape, object);
        }
    }

    pub fn finish(self) -> Result<Vec<Box<str>>> {
        let Self { mut anonymizer, objects } = self;
        let finish = |(shape, text): (Shape, Box<str>)| {
            let Some(anonymizer) = &mut anonymizer else { return Ok(text) };
            let mut object = serde_json::from_str(&text)?;
            anonymizer.apply(shape, &mut object);
            Ok(object.to_string().into())
        };
        objects.into_iter().map(finish).collect()
    }
}
