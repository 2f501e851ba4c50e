//! An op that is posted to a server.

use super::executor::{Cancel, Completion, OpRequest, value_of};
use crate::lines::MAX_LINE_BYTES;
use afsmc_http::Webhook as Endpoint;
use afsmc_runtime::clipped;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use std::sync::Arc;
use std::time::Duration;

/// A key is any text, and a header is not.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(crate) struct Webhook(Arc<Endpoint>);

impl Webhook {
    pub(super) fn new(url: &str) -> Result<Self, String> {
        Endpoint::new(url).map(|endpoint| Self(Arc::new(endpoint)))
    }

    /// A request that has gone out cannot be taken back, so its reply is only ignored.
    pub(crate) fn post(
        &self,
        request: OpRequest,
        timeout: Duration,
        wants_value: bool,
        completion: Completion,
    ) -> Cancel {
        let endpoint = self.0.clone();
        let exchange = move || {
            post(&endpoint, &request, timeout).and_then(|reply| value_of(&reply, wants_value, "its server's reply"))
        };
        // If no thread can be had, the completion is dropped, which fails the op.
        let _ = std::thread::Builder::new().spawn(move || completion.finish(exchange()));
        Cancel::default()
    }
}

fn post(endpoint: &Endpoint, request: &OpRequest, timeout: Duration) -> Result<Vec<u8>, String> {
    let key = request.key.as_ref().map(|key| format!("{}/", utf8_percent_encode(key, ESCAPED))).unwrap_or_default();
    let body = serde_json::to_vec(request).map_err(|flaw| flaw.to_string())?;
    let (status, reply) = endpoint.post(&body, &format!("{key}{}", request.op.id), timeout, MAX_LINE_BYTES)?;
    if !(200..300).contains(&status) {
        let said = clipped(String::from_utf8_lossy(&reply).trim(), 200);
        return Err(format!("its server answered {status}{}{said}", if said.is_empty() { "" } else { ": " }));
    }
    Ok(reply)
}
