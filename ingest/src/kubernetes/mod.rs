//! Kubernetes' own objects, each read into a record, and what its controllers and admission make of them.

pub mod admission;
mod autoscalers;
pub mod budgets;
pub mod default_spreads;
pub mod fields;
pub mod hooks;
pub mod index;
pub mod interning;
pub mod kinds;
pub mod nodes;
pub mod operators;
pub mod ownership;
pub mod pods;
pub mod requests;
pub mod rules;
pub mod storage;
pub mod template;
pub mod workloads;
