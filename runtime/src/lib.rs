//! Runs a compiled [`Table`].
//!
//! [`Stepper::step`] is the whole semantics of the language: it takes one input and moves a
//! [`RunState`]. [`Turn`] and [`Recovery`] say which input may come next, and [`Machine`] runs by them, with
//! a clock and a backlog. None reads a clock, a file or a model. Inputs come in, and ops and requests go out.

#![no_std]

extern crate alloc;

mod answer;
mod backlog;
mod call;
mod context;
mod convert;
pub mod duration;
mod effort;
mod eval;
mod fault;
mod formula;
mod ids;
mod ir;
pub mod json;
mod limits;
pub mod listing;
mod machine;
mod operator;
mod origin;
mod record;
mod run_state;
mod step;
pub mod table;
mod text;
mod turn;
mod types;
mod unknowns;
mod value;
mod wording;

pub use answer::{Answer, Content, Request, as_set};
pub use backlog::Deferred;
pub use call::{CallReply, Callee, Calls, OpenCall, SentOp};
pub use convert::{FromValue, NameError, Serde, ToValue};
pub use eval::{evaluate, evaluate_after};
pub use fault::{Fault, FaultKind};
pub use ids::*;
pub use ir::{Binary, Test, Type, Unary};
pub use limits::{MAX_BACKLOG, MAX_TRANSITIONS, MAX_VALUE_BYTES};
pub use machine::{Listener, Machine, Suspended};
pub use origin::{OpNumber, Origin};
pub use record::{Cause, Record};
pub use run_state::{OpenRequest, RequestId, RunState, Timer};
pub use step::{Fallback, Input, Outcome, Refusal, Reply, Report, Stepper, Taken, Verdict};
pub use table::Table;
pub use turn::{Failed, Recovery, Remedy, Turn};
pub use types::Shown;
pub use unknowns::{Seam, Unknowns};
pub use value::{List, Value};
pub use wording::{clipped, counted};
