//! afsmc over HTTP. A [`Listener`] serves any routes to those who may have them, and [`Api`] has those of `afsmc host`.

mod api;
mod failure;
mod guard;
mod listener;

pub use api::Api;
pub use failure::Failure;
pub use listener::{ListenError, Listener, Shutdown};
