//! What a claim of each pool starts from: requirements, types, daemon overhead, limits and reservations.

use std::sync::Arc;

use podpack_encoder::{Mask, Table};
use podpack_model::Pool;

use crate::catalog_view::Column;
use crate::requirements::ListId;

pub type ShapeId = u32;

pub struct Template {
    /// Its index in the snapshot.
    pub pool: usize,
    /// The shape of a claim before its first pod.
    pub empty_shape: ShapeId,
    /// For each type of the catalog, what it has free once its daemons are served.
    pub room: Table,
    /// For each 64 rows, the most CPU and memory that is free in those or any cheaper row.
    pub most_room: Vec<[i64; 2]>,
    pub limits: Vec<Limit>,
    /// What is left of the limit on the number of nodes.
    pub nodes_left: i64,
    /// How many distinct values each `minValues` asks for.
    pub min_values: Vec<u32>,
    /// Its reserved rows, cheapest first, each with its reservation.
    pub reserved: Vec<(usize, usize)>,
    pub min_value_columns: Vec<Option<Arc<Column>>>,
    pub catalog: usize,
    /// For each daemon, the types that it runs on.
    pub daemons: Vec<Mask>,
}

pub struct Limit {
    pub left: i64,
    /// By type.
    pub capacity: Arc<[i64]>,
}

/// A pool that launches nodes, whether or not any type meets it.
pub struct UsablePool<'p> {
    pub pool: &'p Pool,
    pub catalog: usize,
    pub taints: u32,
    /// Its requirements and the labels of its template.
    pub stated: ListId,
}
