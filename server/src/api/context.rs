//! What every request's handler has.

use crate::failure::Failure;
use crate::listener::Shutdown;
use afsmc_host::{Host, HostError};
use axum::extract::{FromRequestParts, Path, Query};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use tokio::sync::{Semaphore, watch};

pub(super) struct Context {
    pub(super) host: Host,
    /// It changes with every commit that has records.
    pub(super) commits: watch::Receiver<()>,
    pub(super) shutdown: Shutdown,
    /// A permit for each byte of the bodies that are being read.
    pub(super) body_bytes: Semaphore,
    /// By status.
    pub(super) responses: Mutex<BTreeMap<u16, u64>>,
}

/// The key in a request's path.
pub(super) struct Key(pub(super) String);

/// A request's query.
pub(super) struct Options<T>(pub(super) T);

impl Context {
    /// Reads the store, where that holds up no other request.
    pub(super) async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        read: impl FnOnce(&Host) -> Result<T, HostError> + Send + 'static,
    ) -> Result<T, Failure> {
        let context = self.clone();
        let outcome = tokio::task::spawn_blocking(move || read(&context.host)).await;
        Ok(outcome.map_err(|cause| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, cause.to_string()))??)
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Key {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Failure> {
        let key = Path::from_request_parts(parts, state).await;
        key.map(|Path(key)| Self(key))
            .map_err(|_| Failure::new(StatusCode::BAD_REQUEST, "the key is not percent-encoded UTF-8"))
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Options<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        let query = Query::try_from_uri(&parts.uri);
        query
            .map(|Query(options)| Self(options))
            .map_err(|flaw| Failure::new(StatusCode::BAD_REQUEST, flaw.body_text()))
    }
}
