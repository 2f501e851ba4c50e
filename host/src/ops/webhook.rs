//! An op that is posted to a server.

use super::executor::{Cancel, Completion, OpExecutor, OpRequest};
use crate::lines::MAX_LINE_BYTES;
use afsmc_http::Webhook as Endpoint;
use afsmc_runtime::clipped;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value as Json;
use std::sync::Arc;
use std::time::Duration;

/// A key is any text, and a header is not.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(super) struct Webhook(Arc<Endpoint>);

impl Webhook {
    pub(super) fn new(url: &str, timeout: Duration) -> Result<Self, String> {
        Endpoint::new(url, timeout).map(|endpoint| Self(Arc::new(endpoint)))
    }
}

impl OpExecutor for Webhook {
    fn start(&mut self, request: OpRequest, completion: Completion) -> Cancel {
        let endpoint = self.0.clone();
        // If no thread can be had, the completion is dropped, which fails the op.
        let _ = std::thread::Builder::new().spawn(move || completion.finish(post(&endpoint, &request)));
        Cancel::default()
    }
}

fn post(endpoint: &Endpoint, request: &OpRequest) -> Result<Json, String> {
    let key = request.key.as_ref().map(|key| format!("{}/", utf8_percent_encode(key, ESCAPED))).unwrap_or_default();
    let body = serde_json::to_vec(request).map_err(|flaw| flaw.to_string())?;
    let (status, reply) = endpoint.post(&body, &format!("{key}{}", request.op.id), MAX_LINE_BYTES)?;
    if !(200..300).contains(&status) {
        let said = clipped(String::from_utf8_lossy(&reply).trim(), 200);
        return Err(format!("its server answered {status}{}{said}", if said.is_empty() { "" } else { ": " }));
    }
    Ok(Json::Null)
}
