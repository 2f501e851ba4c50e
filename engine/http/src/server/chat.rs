//! Getting a reply from a server: its quirks are learned on the way, and a refusal is put down to the text or to the request.

use std::collections::BTreeSet;
use std::sync::Mutex;

use serde_json::Value;

use super::dialect::{Completion, Dialect, Quirk};
use super::endpoint::{Endpoint, Patience, Rejection};
use afsmc_engine_base::lock;
use afsmc_engine_base::{EngineError, Result};

/// What complaints say of a text that is too long, and of one that a content filter stops.
const TOO_LONG: [&str; 5] = ["context", "too long", "too large", "exceed", "too many tokens"];
const FILTERED: [&str; 3] = ["content_filter", "content management", "invalid_prompt"];
/// Every server's context holds a prompt of this many bytes.
const ALWAYS_FITS: usize = 2000;

pub(super) struct ChatClient {
    pub endpoint: Endpoint,
    pub dialect: Dialect,
    quirks: Mutex<BTreeSet<Quirk>>,
}

/// What to ask for.
pub(super) struct ChatRequest<'a> {
    pub messages: Vec<Value>,
    /// The same messages with a harmless text in place of the user's.
    pub control: &'a [Value],
    pub max_tokens: usize,
    /// Whether probabilities are wanted.
    pub weighed: bool,
}

impl ChatClient {
    pub(super) fn new(endpoint: Endpoint, dialect: Dialect) -> Self {
        Self { endpoint, dialect, quirks: Mutex::default() }
    }

    /// The model's reply, or the rejection of this one text. A request that can never succeed is a fatal error.
    pub(super) fn complete(
        &self,
        request: &ChatRequest,
        patience: &mut Patience,
    ) -> Result<Result<Completion, Rejection>> {
        let rejection = match self.negotiate(request, &request.messages, patience)? {
            Ok(completion) => return Ok(Ok(completion)),
            Err(rejection) => rejection,
        };
        if !matches!(rejection.status, 400 | 403 | 413 | 422) {
            return Err(rejection.for_good());
        }
        let is_short = || Value::from(request.control).to_string().len() <= ALWAYS_FITS;
        if says(&rejection, &FILTERED) || says(&rejection, &TOO_LONG) && is_short() {
            return Ok(Err(rejection));
        }
        match self.negotiate(request, request.control, patience) {
            Ok(Err(again)) => Err(again.for_good()),
            _ => Ok(Err(rejection)),
        }
    }

    /// Asks again for as long as each reply shows a quirk that was not known.
    fn negotiate(
        &self,
        request: &ChatRequest,
        messages: &[Value],
        patience: &mut Patience,
    ) -> Result<Result<Completion, Rejection>> {
        let mut quirks = lock(&self.quirks).clone();
        loop {
            let (path, body) = self.dialect.request(messages, request.max_tokens, request.weighed, &quirks);
            tracing::trace!(path, ?quirks, "asking");
            match self.endpoint.request(path, Some(&body), patience)? {
                Ok(reply) => {
                    let completion = self.dialect.completion(&reply).ok_or_else(|| EngineError::ServerFailed {
                        url: format!("{}{path}", self.endpoint.base),
                        cause: "its reply holds no message".into(),
                    })?;
                    // A quirk is kept only once a request with it has gone through.
                    lock(&self.quirks).extend(&quirks);
                    if completion.unfinished_thought.is_none() || !quirks.insert(Quirk::Thinks) {
                        return Ok(Ok(completion));
                    }
                }
                Err(rejection) => {
                    let is_about_form = matches!(rejection.status, 400 | 403 | 422) && !says(&rejection, &FILTERED);
                    // A complaint about the context's length names `max_tokens` too.
                    let is_meant = |&quirk: &Quirk| quirk != Quirk::CompletionTokens || !says(&rejection, &TOO_LONG);
                    if !(is_about_form
                        && Quirk::named_in(&rejection.text).filter(is_meant).any(|new| quirks.insert(new)))
                    {
                        return Ok(Err(rejection));
                    }
                }
            }
        }
    }
}

fn says(rejection: &Rejection, signs: &[&str]) -> bool {
    signs.iter().any(|sign| rejection.text.contains(sign))
}
