//! `/records` and `/runs/KEY/records`. They are read from the store as the client takes them, so a slow one costs nothing.

use super::context::{Context, Key, Options};
use super::runs::PAGE;
use crate::failure::{Failure, json_response};
use afsmc_host::{HostError, StoreReader};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use futures_util::{StreamExt, stream};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;

/// How many bytes of records are read at a time for a stream, and for a page.
const BATCH_BYTES: usize = 256 << 10;
const PAGE_BYTES: usize = 16 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Paging {
    from: Option<usize>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Following {
    /// Begin with so many of the records that there are, and not with all.
    last: Option<u64>,
}

/// Where a stream stands.
struct Tail {
    key: Option<String>,
    /// The number from which the store has not been looked at.
    next: u64,
    /// The numbers of the run's records that have been found, and not sent.
    found: VecDeque<u64>,
}

pub(super) async fn of_all(
    State(context): State<Arc<Context>>,
    Options(Following { last }): Options<Following>,
    headers: HeaderMap,
) -> Result<Response, Failure> {
    let next = match (resumes_at(&headers)?, last) {
        (None, Some(last)) => context.read(move |host| host.read(|store| store.start_of_last(last))).await?,
        (next, _) => next.unwrap_or_default(),
    };
    Ok(follow(context, Tail { key: None, next, found: VecDeque::new() }))
}

pub(super) async fn of_run(
    State(context): State<Arc<Context>>,
    Key(key): Key,
    Options(Paging { from, limit }): Options<Paging>,
    headers: HeaderMap,
) -> Result<Response, Failure> {
    let (from, limit, path) = (
        from.unwrap_or_default(),
        limit.unwrap_or(PAGE.1).clamp(1, PAGE.1),
        utf8_percent_encode(&key, NON_ALPHANUMERIC).to_string(),
    );
    let own = key.clone();
    let numbers = context.read(move |host| host.read(|store| store.numbers_of(&own, 0))).await?;
    let wants_stream = headers
        .get(header::ACCEPT)
        .and_then(|types| types.to_str().ok())
        .is_some_and(|types| types.contains("text/event-stream"));
    if wants_stream {
        let (first, next) = (resumes_at(&headers)?.unwrap_or_default(), numbers.last().map_or(0, |last| last + 1));
        let found = numbers.into_iter().skip(from).filter(|&number| number >= first).collect();
        return Ok(follow(context, Tail { key: Some(key), next, found }));
    }
    let (count, wanted) = (numbers.len(), Vec::from_iter(numbers.into_iter().skip(from).take(limit)));
    let records = context.read(move |host| host.read(|store| some_of(store.lines_at(&wanted), PAGE_BYTES))).await?;
    let next = (from + records.len() < count)
        .then(|| format!("/runs/{path}/records?from={}&limit={limit}", from + records.len()));
    let records = Vec::from_iter(records.into_iter().map(|(_, record)| record)).join(",");
    Ok(json_response(
        StatusCode::OK,
        format!("{{\"records\":[{records}],\"next\":{}}}\n", serde_json::Value::from(next)),
    ))
}

/// The number after that of `Last-Event-ID`.
fn resumes_at(headers: &HeaderMap) -> Result<Option<u64>, Failure> {
    let id = headers.get("last-event-id").filter(|id| !id.is_empty());
    let next = id.map(|id| {
        id.to_str().ok().and_then(|id| id.trim().parse::<u64>().ok()?.checked_add(1)).filter(|&next| next < 1 << 63)
    });
    next.map(|next| {
        next.ok_or_else(|| Failure::new(StatusCode::BAD_REQUEST, "`Last-Event-ID` is no id of this stream"))
    })
    .transpose()
}

fn follow(context: Arc<Context>, tail: Tail) -> Response {
    let shutdown = context.shutdown.clone();
    let batches = stream::unfold((context.commits.clone(), context, tail), async |(mut commits, context, mut tail)| {
        loop {
            commits.mark_unchanged();
            let batch;
            // If the run is erased or the store fails, the stream ends, and the client's next request learns why.
            (batch, tail) =
                context.read(move |host| Ok((host.read(|store| tail.next_batch(store))?, tail))).await.ok()?;
            if !batch.is_empty() {
                return Some((stream::iter(batch), (commits, context, tail)));
            }
            commits.changed().await.ok()?;
        }
    });
    let events = batches.flatten().map(|(number, record)| Event::default().id(number.to_string()).data(record));
    let events = events.map(Ok::<_, Infallible>).take_until(async move { shutdown.requested().await });
    Sse::new(events).keep_alive(KeepAlive::default()).into_response()
}

impl Tail {
    fn next_batch(&mut self, store: &StoreReader) -> Result<Vec<(u64, String)>, HostError> {
        let Some(key) = &self.key else {
            let batch = some_of(store.numbered_lines(self.next), BATCH_BYTES)?;
            self.next = batch.last().map_or(self.next, |(last, _)| last + 1);
            return Ok(batch);
        };
        if self.found.is_empty() {
            self.found = store.numbers_of(key, self.next)?.into();
            self.next = self.found.back().map_or(self.next, |last| last + 1);
        }
        let batch = some_of(store.lines_at(self.found.make_contiguous()), BATCH_BYTES)?;
        let sent = batch.last().map_or(u64::MAX, |&(last, _)| last);
        self.found.drain(..self.found.partition_point(|&number| number <= sent));
        Ok(batch)
    }
}

/// The first records, until they have so many bytes.
fn some_of(
    records: impl Iterator<Item = Result<(u64, String), HostError>>,
    most_bytes: usize,
) -> Result<Vec<(u64, String)>, HostError> {
    let mut bytes = 0;
    let has_room = |record: &Result<(u64, String), HostError>| {
        let before = bytes;
        bytes += record.as_ref().map_or(0, |(_, record)| record.len());
        before < most_bytes
    };
    records.take_while(has_room).collect()
}
