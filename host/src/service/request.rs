//! What other threads ask of a host, and what they get.

use crate::instance::Decoded;
use std::pin::Pin;
use std::task::{Context, Poll};

/// Why a host did not do what it was asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    /// The input or its key is invalid.
    #[error("{reason}")]
    Invalid {
        /// Why.
        reason: String,
        /// If its run has heard of it, what that led to.
        records: Vec<String>,
    },
    /// There is no such run, and only an event starts one.
    #[error("there is no run with this key")]
    UnknownKey,
    /// Too much waits already, for this run or for all. Nothing has been applied.
    #[error("{0}; try again later")]
    Busy(&'static str),
    /// The store has failed. It may or may not have the input: send it again with the same token.
    #[error("{0}")]
    Storage(String),
    /// The host has stopped.
    #[error("the host has stopped")]
    Stopped,
}

/// A result that is still to come. Await it, or block with [`Pending::wait`].
#[must_use]
pub struct Pending<T>(oneshot::Receiver<Result<T, Rejection>>);

/// Gives a result to whoever asked. One that is dropped says that the host has stopped.
pub(super) struct Responder<T>(Option<Callback<T>>);

type Callback<T> = Box<dyn FnOnce(Result<T, Rejection>) + Send>;

pub(super) struct Request {
    pub(super) key: String,
    /// What it counts against the limit on all that waits.
    pub(super) bytes: usize,
    pub(super) action: Action,
}

pub(super) enum Action {
    Send { input: Decoded, token: Option<Token>, responder: Responder<Vec<String>> },
    Erase(Responder<()>),
}

/// A client's name for an input, by which it is applied once.
#[derive(Clone)]
pub(super) struct Token {
    pub(super) name: String,
    /// Of the input.
    pub(super) hash: u64,
}

impl Rejection {
    pub(super) fn invalid(reason: impl Into<String>) -> Self {
        Self::Invalid { reason: reason.into(), records: Vec::new() }
    }
}

impl<T: Send + 'static> Pending<T> {
    pub(super) fn new() -> (impl FnOnce(Result<T, Rejection>) + Send, Self) {
        let (sender, receiver) = oneshot::channel();
        (move |result| drop(sender.send(result)), Self(receiver))
    }

    /// Blocks until it has come.
    pub fn wait(self) -> Result<T, Rejection> {
        self.0.recv().unwrap_or(Err(Rejection::Stopped))
    }
}

impl<T> Future for Pending<T> {
    type Output = Result<T, Rejection>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(context).map(|result| result.unwrap_or(Err(Rejection::Stopped)))
    }
}

impl<T> Responder<T> {
    pub(super) fn new(respond: impl FnOnce(Result<T, Rejection>) + Send + 'static) -> Self {
        Self(Some(Box::new(respond)))
    }

    pub(super) fn respond(mut self, result: Result<T, Rejection>) {
        if let Some(respond) = self.0.take() {
            respond(result);
        }
    }
}

impl<T> Drop for Responder<T> {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|respond| respond(Err(Rejection::Stopped)));
    }
}

impl Action {
    pub(super) fn reject(self, rejection: Rejection) {
        match self {
            Self::Send { responder, .. } => responder.respond(Err(rejection)),
            Self::Erase(responder) => responder.respond(Err(rejection)),
        }
    }
}
