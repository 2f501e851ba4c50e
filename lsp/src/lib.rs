//! The language server. It speaks the protocol, and asks the compiler everything about the language.
//!
//! One thread reads messages, one proves, and the caller's does the rest in the order of arrival.

mod client;
mod features;
mod lines;
mod prover;
mod server;
mod snapshot;
mod transport;
mod uri;
mod vfs;
mod workspace;

pub use server::serve;
