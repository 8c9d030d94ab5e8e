//! The program, and the library, as their users meet them.

mod batch;
mod causes;
mod cost;
mod deploy;
mod errors;
mod fixtures;
mod formats;
mod image;
mod library;
mod nodeclaims;
mod process;
mod real_input;
mod released_api;
mod repack;
mod service;
mod table;
mod validate;
mod warnings;
mod what_if;
