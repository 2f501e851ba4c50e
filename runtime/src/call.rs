//! A call as its host sees it, and what comes back.

use crate::{OpId, OpNumber, OpenRequest, StateId, Value};
use alloc::string::String;
use alloc::vec::Vec;
use serde_json::Value as Json;

/// A call that waits for its reply.
#[derive(Clone, Debug, PartialEq)]
pub struct OpenCall {
    /// The id of every try.
    pub id: OpNumber,
    /// The visit to the state that made it.
    pub request: OpenRequest,
    /// The op.
    pub op: OpId,
    /// The arguments of every try.
    pub args: Vec<Value>,
    /// The number of the latest try, from 1.
    pub attempt: u32,
    /// The input line that led to the first.
    pub line: u64,
}

/// A reply to a call.
#[derive(Clone, Debug, PartialEq)]
pub struct CallReply {
    /// The call.
    pub to: Callee,
    /// The try that it answers, if that is known. The failure of an earlier one is then stale.
    pub attempt: Option<u32>,
    /// The value, which is null for an op without a type; or why the try has failed.
    pub result: Result<Json, String>,
}

/// How a reply names its call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    /// By its id.
    Id(OpNumber),
    /// The oldest open one of this op, and of this state if one is given. That is for tests and witnesses.
    Op(OpId, Option<StateId>),
}

/// An op that a step sends out.
#[derive(Clone, Copy, Debug)]
pub struct SentOp<'a> {
    /// Its id. That of a further try is the first's.
    pub id: OpNumber,
    /// The op.
    pub op: OpId,
    /// Its arguments.
    pub args: &'a [Value],
    /// For a call, the try's number, from 1. A `do` has none.
    pub attempt: Option<u32>,
}

/// The calls of a run, after a step.
#[derive(Clone, Debug, Default)]
pub struct Calls {
    /// Those that wait for their replies, oldest first.
    pub open: Vec<OpenCall>,
    /// Those that the step has ended without a reply.
    pub cancelled: Vec<OpNumber>,
    /// The step's tries: each one's position among its ops, its id and its number.
    pub(crate) tries: Vec<(usize, OpNumber, u32)>,
}
