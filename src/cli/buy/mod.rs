//! `podpack buy`.

mod advice;
mod command;
mod offer;
mod table;

pub use command::{Args, run};
