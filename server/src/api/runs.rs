//! `/runs` and `/runs/KEY`.

use super::context::{Context, Key, Options};
use crate::failure::{Failure, json_response};
use afsmc_host::{MAX_LINE_BYTES, Rejection, RunFilter};
use afsmc_runtime::duration;
use axum::body::HttpBody;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::Response;
use futures_util::StreamExt;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::Duration;

/// How long a client may take over a body.
const BODY_TIMEOUT: Duration = Duration::from_secs(20);
/// How many runs a page has, unless its request says, and at most.
pub(super) const PAGE: (usize, usize) = (100, 10_000);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Listing {
    #[serde(rename = "in")]
    state: Option<String>,
    idle: Option<String>,
    after: Option<String>,
    limit: Option<usize>,
}

pub(super) async fn send(
    State(context): State<Arc<Context>>,
    Key(key): Key,
    request: Request,
) -> Result<Response, Failure> {
    let invalid = |reason: &str| Failure::new(StatusCode::UNPROCESSABLE_ENTITY, reason);
    let (head, body) = request.into_parts();
    let token = head.headers.get("idempotency-key").map(|token| str::from_utf8(token.as_bytes()));
    let token = token.transpose().map_err(|_| invalid("the idempotency key is not UTF-8"))?;
    let late = || Failure::new(StatusCode::REQUEST_TIMEOUT, format!("the body took longer than {BODY_TIMEOUT:?}"));
    let body = tokio::time::timeout(BODY_TIMEOUT, read_body(&context, body)).await.map_err(|_| late())??;
    let pending = context.host.send(&key, str::from_utf8(&body).map_err(|_| invalid("the body is not UTF-8"))?, token);
    drop(body);
    Ok(json_response(StatusCode::OK, format!("{{\"records\":[{}]}}\n", pending.await?.join(","))))
}

async fn read_body(context: &Context, body: axum::body::Body) -> Result<Vec<u8>, Failure> {
    let too_large =
        || Failure::new(StatusCode::PAYLOAD_TOO_LARGE, format!("a body has at most {} MiB", MAX_LINE_BYTES >> 20));
    let announced = body.size_hint().lower();
    // A client that is still sending sees no reply, so a body that is not much too large is read to its end first.
    if announced > 8 * MAX_LINE_BYTES as u64 {
        return Err(too_large());
    }
    let (mut pieces, mut bytes, mut permits, mut length) = (body.into_data_stream(), Vec::new(), Vec::new(), 0);
    while let Some(piece) = pieces.next().await.filter(|_| length <= 8 * MAX_LINE_BYTES) {
        let piece =
            piece.map_err(|cause| Failure::new(StatusCode::BAD_REQUEST, format!("the body broke off: {cause}")))?;
        length += piece.len();
        if length.max(announced as usize) <= MAX_LINE_BYTES {
            let permit = context.body_bytes.try_acquire_many(piece.len() as u32);
            permits.push(permit.map_err(|_| Rejection::Busy("too many large bodies are being read"))?);
            bytes.extend_from_slice(&piece);
        }
    }
    if length > MAX_LINE_BYTES { Err(too_large()) } else { Ok(bytes) }
}

pub(super) async fn get(State(context): State<Arc<Context>>, Key(key): Key) -> Result<Response, Failure> {
    Ok(as_json(&context.read(move |host| host.get(&key)).await?.ok_or(Rejection::UnknownKey)?))
}

pub(super) async fn erase(State(context): State<Arc<Context>>, Key(key): Key) -> Result<StatusCode, Failure> {
    Ok(context.host.erase(&key).await.map(|()| StatusCode::NO_CONTENT)?)
}

pub(super) async fn list(
    State(context): State<Arc<Context>>,
    Options(listing): Options<Listing>,
) -> Result<Response, Failure> {
    #[derive(Serialize)]
    struct Page<T> {
        runs: T,
        next: Option<String>,
    }
    let idle = listing.idle.as_deref().map(duration::parse).transpose();
    let idle = idle
        .map_err(|flaw| Failure::new(StatusCode::BAD_REQUEST, format!("`idle` is no duration such as `1d`: {flaw}")))?;
    let idle = idle.map(|micros| Duration::from_micros(micros.max(0).unsigned_abs()));
    let (filter, limit) = (
        RunFilter { state: listing.state.clone(), idle, after: listing.after },
        listing.limit.unwrap_or(PAGE.0).clamp(1, PAGE.1),
    );
    let mut runs = context.read(move |host| host.list(filter, limit + 1)).await?;
    let after = runs.get(limit).and_then(|_| runs[limit - 1].key.clone());
    runs.truncate(limit);
    let next = after.map(|after| {
        let options = [("in", listing.state), ("idle", listing.idle), ("after", Some(after))].into_iter();
        let options = options
            .filter_map(|(name, value)| Some(format!("{name}={}&", utf8_percent_encode(&value?, NON_ALPHANUMERIC))));
        format!("/runs?{}limit={limit}", String::from_iter(options))
    });
    Ok(as_json(&Page { runs, next }))
}

fn as_json(body: &impl Serialize) -> Response {
    json_response(StatusCode::OK, serde_json::to_string(body).unwrap_or_default() + "\n")
}
