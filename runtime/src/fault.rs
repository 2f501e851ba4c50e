//! What makes a step undo itself.

use crate::ir::Parts;
use crate::limits::{MAX_BACKLOG_BYTES, MAX_CONTEXT_BYTES, MAX_EFFORT};
use crate::{ExprId, HandlerId, MAX_BACKLOG, MAX_TRANSITIONS, MAX_VALUE_BYTES, PropertyId, Value};
use alloc::boxed::Box;
use alloc::string::String;
use core::fmt;

/// Boxed, so that a value or a fault still fits in two registers.
pub(crate) type Fallible<T> = Result<T, Box<Fault>>;

/// A fault, and where it happened.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    /// What went wrong.
    pub kind: FaultKind,
    /// The innermost expression that was being worked out.
    pub at: Option<ExprId>,
}

/// What went wrong in a step.
#[derive(Clone, Debug, PartialEq)]
pub enum FaultKind {
    /// A value was stored outside its range.
    OutOfRange {
        /// What it was stored in, as a message names it.
        name: String,
        /// The value.
        value: Value,
        /// The least and the greatest value allowed.
        range: (i64, i64),
    },
    /// A division or a remainder by zero.
    DivisionByZero,
    /// The square root of a negative number.
    NegativeRoot,
    /// A list has no item at an index.
    BadIndex {
        /// The index.
        index: Value,
        /// The list's length.
        length: Value,
    },
    /// A number passed 64 bits, or a float was not finite.
    Overflow,
    /// A text or a list passed [`MAX_VALUE_BYTES`].
    TooLarge,
    /// The `var`s together passed their limit.
    ContextTooLarge,
    /// The step built or read too much.
    Overwork,
    /// An invariant did not hold.
    Invariant(PropertyId),
    /// This handler was still firing after [`MAX_TRANSITIONS`] transitions.
    Endless(HandlerId),
    /// An input came while [`MAX_BACKLOG`] were deferred, or too many bytes of them.
    Backlog,
    /// The table asks for something that no source file can.
    Malformed,
}

impl From<FaultKind> for Box<Fault> {
    #[cold]
    fn from(kind: FaultKind) -> Self {
        Box::new(Fault { kind, at: None })
    }
}

impl Fault {
    /// The fault in words.
    pub fn describe<'a>(&'a self, parts: &'a Parts) -> impl fmt::Display + 'a {
        let number = |value: &Value| value.as_whole().unwrap_or_default();
        fmt::from_fn(move |f| match &self.kind {
            FaultKind::OutOfRange { name, value, range: (min, max) } => {
                write!(f, "{name} would be {}, which is out of its range {min}..={max}", number(value))
            }
            FaultKind::DivisionByZero => f.write_str("division by zero"),
            FaultKind::NegativeRoot => f.write_str("a negative number has no square root"),
            FaultKind::BadIndex { index, length } => {
                write!(f, "index {} is out of range for a list of length {}", number(index), number(length))
            }
            FaultKind::Overflow => f.write_str("overflow: the result does not fit in 64 bits"),
            FaultKind::TooLarge => write!(f, "a text or a list would pass the limit of {} MiB", MAX_VALUE_BYTES >> 20),
            FaultKind::ContextTooLarge => {
                write!(f, "the `var`s together would pass the limit of {} MiB", MAX_CONTEXT_BYTES >> 20)
            }
            FaultKind::Overwork => {
                write!(f, "this passes the limit on one step's work, that of building {} GiB of text", MAX_EFFORT >> 30)
            }
            FaultKind::Invariant(id) => write!(f, "invariant `{}` does not hold", parts.properties[*id].name),
            FaultKind::Endless(id) => {
                let state = &parts.states[parts.handlers[*id].source].name;
                write!(f, "endless step: {MAX_TRANSITIONS} transitions without settling, the last from `{state}`")
            }
            FaultKind::Backlog => write!(
                f,
                "the deferred inputs are at their limit of {MAX_BACKLOG}, or of {} MiB",
                MAX_BACKLOG_BYTES >> 20
            ),
            FaultKind::Malformed => f.write_str("the table is damaged"),
        })
    }
}
