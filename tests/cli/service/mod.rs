//! `podpack serve`, over real connections on loopback.

mod access;
mod bounds;
mod routes;
mod server;
