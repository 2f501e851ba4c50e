//! Reads the editor's messages.
//!
//! lsp-server's own reader stops at the first bad message, and allocates whatever length a header claims.

use lsp_server::{ErrorCode, Message};
use serde_json::Value as Json;
use std::io::{BufRead, Read};

/// Enough for a source file at its limit, with every character escaped.
const MAX_MESSAGE_BYTES: u64 = 64 << 20;
const MAX_HEADER_BYTES: u64 = 4 << 10;

/// A message that could not be understood.
pub(crate) struct Garbled {
    /// The request's id, if it had one.
    pub(crate) id: Json,
    pub(crate) code: ErrorCode,
    pub(crate) cause: String,
}

/// The next message, unless the input has ended.
pub(crate) fn read(input: &mut impl BufRead) -> Option<Result<Message, Garbled>> {
    let garbled = |id, code, cause| Some(Err(Garbled { id, code, cause }));
    let length = read_headers(input)?;
    if length > MAX_MESSAGE_BYTES {
        // Its body is passed over like any other text that is no header.
        let cause = format!("the message is larger than the limit of {} MiB", MAX_MESSAGE_BYTES >> 20);
        return garbled(Json::Null, ErrorCode::InvalidRequest, cause);
    }
    let mut body = Vec::new();
    input.take(length).read_to_end(&mut body).ok()?;
    let json: Json = match serde_json::from_slice(&body) {
        Ok(json) => json,
        Err(error) => return garbled(Json::Null, ErrorCode::ParseError, format!("the message is not JSON: {error}")),
    };
    let id = json.get("id").cloned();
    match serde_json::from_value(json) {
        Ok(Message::Notification(_)) if id.as_ref().is_some_and(|id| !id.is_null()) => {
            garbled(id?, ErrorCode::InvalidRequest, "an id is a text or a 32-bit whole number".into())
        }
        Ok(message) => Some(Ok(message)),
        Err(_) => garbled(id.unwrap_or_default(), ErrorCode::InvalidRequest, "this is no JSON-RPC message".into()),
    }
}

/// Reads up to the next body, and gives its length. Whatever stands before `Content-Length` is skipped.
fn read_headers(input: &mut impl BufRead) -> Option<u64> {
    let mut length = None;
    loop {
        let mut line = Vec::new();
        input.take(MAX_HEADER_BYTES).read_until(b'\n', &mut line).ok().filter(|&count| count > 0)?;
        let line = String::from_utf8_lossy(&line).to_ascii_lowercase();
        match line.rsplit_once("content-length:") {
            Some((_, value)) => length = value.trim().parse().ok(),
            None if line.trim().is_empty() && length.is_some() => return length,
            None => {}
        }
    }
}
