//! What goes into a step, and what comes out.

use crate::context::Outbox;
use crate::{EventId, Fault, HandlerId, OpId, OpenRequest, RequestId, StateId, Value};
use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

/// The one input of a step.
#[derive(Clone, Copy, Debug)]
pub enum Input<'a> {
    /// The run begins.
    Start,
    /// An event, with a value for every field.
    Event(EventId, &'a [Value]),
    /// The first timer that is due fires.
    Timer,
    /// A model's answer, or the reply to a call.
    Answer(RequestId, &'a Reply),
}

/// An answer, as far as the arms can tell.
#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    /// What the model said.
    pub verdict: Verdict,
    /// The winner's probability, as a float; 0 where there is none.
    pub confidence: Value,
    /// The entropy in nats, as a float; 0 where there is none.
    pub entropy: Value,
}

impl From<Verdict> for Reply {
    fn from(verdict: Verdict) -> Self {
        Self { verdict, confidence: 0.0.into(), entropy: 0.0.into() }
    }
}

/// What a model said.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// The choice at this position won.
    Choice(u32),
    /// It generated this text.
    Text(Value),
    /// It gave this value, or a call has succeeded with it.
    Value(Value),
    /// A call's try has failed, for the reason in this text.
    Failed(Value),
    /// Nothing that an arm other than `else` may take.
    Unusable(Fallback),
}

/// Why a `decide` took `else`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fallback {
    /// The confidence was below the threshold, or the text was unlike every example.
    Unsure,
    /// The winner has no arm, or no guard held.
    Disallowed,
    /// The reply names no choice.
    Invalid,
    /// The model failed.
    Error,
}

impl Fallback {
    /// Every cause, in the order of their discriminants.
    pub const ALL: [Self; 4] = [Self::Unsure, Self::Disallowed, Self::Invalid, Self::Error];

    /// Its name in records.
    pub fn name(self) -> &'static str {
        match self {
            Self::Unsure => "unsure",
            Self::Disallowed => "disallowed",
            Self::Invalid => "invalid",
            Self::Error => "error",
        }
    }
}

/// How a step ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// A handler ran.
    Handled,
    /// No handler ran, and an active state keeps the event for later.
    Deferred,
    /// Nothing took the input.
    Refused(Refusal),
    /// The input could not be read, for this reason.
    Invalid(String),
    /// The step went wrong, and was undone.
    Fault(Box<Fault>),
}

impl Outcome {
    /// Its name in records.
    #[inline]
    pub fn name(&self) -> &'static str {
        match self {
            Self::Handled => "handled",
            Self::Deferred => "deferred",
            Self::Refused(_) => "refused",
            Self::Invalid(_) => "invalid",
            Self::Fault(_) => "fault",
        }
    }

    /// Whether the input was invalid or the step faulted.
    #[inline]
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Invalid(_) | Self::Fault(_))
    }
}

/// Why nothing took an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// No active state has a handler for it.
    NoHandler,
    /// There are handlers, but no guard held.
    NoGuard,
    /// The state that asked has been left since.
    Stale,
    /// An answer line came for a probe with no open request.
    NotAsked,
    /// A reply came for no open call, or a failure for a try that is over.
    NotCalled,
    /// An answer line came while a model gives the answers.
    ModelAnswers,
    /// The run is over.
    Finished,
}

/// A handler that ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Taken {
    /// The handler.
    pub handler: HandlerId,
    /// For `on`, the event that it took.
    pub event: Option<EventId>,
}

/// What a step did. After a fault, the transitions are those that were undone, and nothing goes out.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The handlers that ran, in order.
    pub transitions: Vec<Taken>,
    /// The states that were entered, in order.
    pub entered: Vec<StateId>,
    /// The raised events that nothing took.
    pub refused: Vec<EventId>,
    /// The timer that fired.
    pub timer: Option<HandlerId>,
    /// Why `else` was taken.
    pub fallback: Option<Fallback>,
    /// Why a call's try has failed, as a text.
    pub failure: Option<Value>,
    /// The ops that are tries of calls, by their positions.
    pub(crate) tries: Vec<(usize, OpenRequest)>,
    pub(super) outbox: Outbox,
    pub(super) requests: Vec<(OpenRequest, Range<usize>)>,
}

impl Report {
    /// The ops for the host to carry out, in order, with their arguments.
    #[inline]
    pub fn ops(&self) -> impl Iterator<Item = (OpId, &[Value])> + Clone {
        self.outbox.ops.iter().map(|(op, args)| (*op, &self.outbox.args[args.clone()]))
    }

    /// The questions for a model, in order, with their arguments.
    #[inline]
    pub fn requests(&self) -> impl Iterator<Item = (OpenRequest, &[Value])> {
        self.requests.iter().map(|(request, args)| (*request, &self.outbox.args[args.clone()]))
    }

    /// Whether there is any op or question.
    #[inline]
    pub fn has_output(&self) -> bool {
        !(self.outbox.ops.is_empty() && self.requests.is_empty())
    }

    #[inline]
    pub(super) fn withdraw_output(&mut self) {
        self.refused.clear();
        self.outbox.ops.clear();
        self.requests.clear();
        self.tries.clear();
        self.outbox.args.clear();
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.withdraw_output();
        self.transitions.clear();
        self.entered.clear();
        self.timer = None;
        self.fallback = None;
        self.failure = None;
    }
}
