//! afsmc's HTTP clients. A [`Hub`] downloads models, and a [`Server`] answers questions with a model that runs elsewhere.

mod hub;
mod server;
mod transport;
mod webhook;

pub use hub::{Hub, ModelKind};
pub use server::{Served, Server, ServerOptions, ServerQuestion};
pub use webhook::Webhook;
