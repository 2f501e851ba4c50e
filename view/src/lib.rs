//! `afsmc view`: a page that shows a machine, and steps through its runs.
//!
//! The page (`page/`) only shows. Every step is taken here, by the runtime, and comes to it in words.

mod api;
mod assets;
mod checks;
mod document;
mod moment;
mod outline;
mod stored;
mod test_block;
mod timeline;

pub use api::{LoadModels, Options, Viewer};

use afsmc_server::Failure;
use axum::http::StatusCode;

/// What a request gives.
type Reply<T = serde_json::Value> = Result<T, Failure>;

/// A request that makes no sense, for a reason that the page shows.
fn refusal(reason: impl Into<String>) -> Failure {
    Failure::new(StatusCode::UNPROCESSABLE_ENTITY, reason)
}
