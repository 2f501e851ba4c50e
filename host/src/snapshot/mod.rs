//! A run at rest, by names, so that it outlives both an edit of the source and the runtime's layout.
//!
//! All that serialises here is part of the store's format.

mod fit;
mod outline;
pub(crate) mod portable;
mod renames;

pub(crate) use fit::{Edit, fit};
pub(crate) use outline::Outline;

use crate::instance::{Asked, Instance};
use crate::op::Op;
use crate::stream::Stream;
use afsmc_runtime::json::Fields;
use afsmc_runtime::table::{Signature, Trigger};
use afsmc_runtime::{Deferred, HandlerId, Origin, StateId, Table, Value, VarId};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::sync::Arc;

/// All of a run.
#[derive(Serialize, Deserialize)]
pub(crate) struct Snapshot {
    pub(crate) key: Option<String>,
    pub(crate) born: i64,
    pub(crate) standing: Standing,
    pub(crate) deferred: Vec<DeferredInput>,
    /// In the order of their numbers.
    pub(crate) ops: Vec<UnfinishedOp>,
}

/// All of a run that is small.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Standing {
    pub(crate) steps: u64,
    pub(crate) line: u64,
    pub(crate) micros: i64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) halted: bool,
    /// The machine itself first.
    pub(crate) active: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    history: Vec<(String, Vec<String>)>,
    /// In the order of arming.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    timers: Vec<RunningTimer>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    questions: Vec<OpenQuestion>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    calls: Vec<StoredCall>,
    #[serde(skip_serializing_if = "is_zero")]
    next_question: u64,
    pub(crate) vars: Fields,
}

#[derive(Serialize, Deserialize)]
struct RunningTimer {
    state: String,
    after: Which,
    deadline: i64,
}

/// One of a state's timers.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Which {
    /// That of its call's try.
    Timeout,
    /// That before its call's next try.
    Pause,
    /// A position among the `after`s that are written in it.
    #[serde(untagged)]
    Written(usize),
}

#[derive(Serialize, Deserialize)]
struct StoredCall {
    step: u64,
    position: u32,
    request: u64,
    state: String,
    op: String,
    attempt: u32,
    invocation: Invocation,
}

#[derive(Serialize, Deserialize)]
struct OpenQuestion {
    id: u64,
    state: String,
    step: u64,
    #[serde(rename = "call")]
    invocation: Invocation,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct DeferredInput {
    pub(crate) event: String,
    pub(crate) step: u64,
    pub(crate) invocation: Invocation,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct UnfinishedOp {
    pub(crate) step: u64,
    pub(crate) position: u32,
    pub(crate) op: String,
    pub(crate) is_owed: bool,
    pub(crate) invocation: Invocation,
}

/// The arguments of an event, an op or a question, and where it arose.
#[derive(Serialize, Deserialize)]
pub(crate) struct Invocation {
    line: u64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    from_events: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reply_to: Option<String>,
    args: Fields,
}

/// A table, with what is looked up for every snapshot of it.
pub(crate) struct Catalog {
    pub(crate) table: Arc<Table>,
    states: HashMap<String, StateId>,
    vars: HashMap<String, VarId>,
    /// The history states, in the order of a run's `history`.
    histories: Vec<StateId>,
    /// The vars in which calls keep what they need for further tries, in order.
    call_vars: Vec<VarId>,
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}

impl Catalog {
    pub(crate) fn new(table: Arc<Table>) -> Self {
        let calls = table.states.iter().filter_map(|state| state.call.as_ref());
        let mut call_vars = Vec::from_iter(calls.flat_map(|call| call.vars()).copied());
        call_vars.sort_unstable();
        Self {
            call_vars,
            states: table.states.entries().map(|(id, state)| (state.name.clone(), id)).collect(),
            vars: table.vars.entries().map(|(id, var)| (var.name.clone(), id)).collect(),
            histories: table.states.ids().filter(|&state| table.states[state].kind.is_history()).collect(),
            table,
        }
    }

    /// Whether a var is in the source. Any other follows from the open calls, and is not stored.
    pub(crate) fn is_written(&self, var: VarId) -> bool {
        self.call_vars.binary_search(&var).is_err()
    }
}

impl Snapshot {
    pub(crate) fn of(catalog: &Catalog, instance: &Instance) -> Self {
        let deferred = instance.machine.deferred_by_event().flat_map(|(_, queue)| queue);
        let mut ops = Vec::from_iter(instance.agenda.ops_from(0).map(UnfinishedOp::of));
        ops.sort_by_key(|op| (op.step, op.position));
        ops.dedup_by_key(|op| (op.step, op.position));
        Self {
            key: instance.key.as_deref().map(String::from),
            born: instance.born,
            standing: Standing::of(catalog, instance, |_| true),
            deferred: deferred.map(|deferred| DeferredInput::of(&catalog.table, deferred)).collect(),
            ops,
        }
    }
}

impl Standing {
    /// With the vars whose values are picked.
    pub(crate) fn of(catalog: &Catalog, instance: &Instance, picks: impl Fn(&Value) -> bool) -> Self {
        let (table, machine, state) = (&*catalog.table, &instance.machine, instance.machine.state());
        let name = |&id: &StateId| table.states[id].name.clone();
        let history = catalog.histories.iter().zip(&state.history).filter(|(_, states)| !states.is_empty());
        let timers = state.timers.iter().map(|timer| {
            let source = table.handlers[timer.handler].source;
            let after = match (
                afters(table, source).position(|handler| handler == timer.handler),
                &table.states[source].call,
            ) {
                (Some(position), _) => Which::Written(position),
                (None, Some(call)) if call.timeout == timer.handler => Which::Timeout,
                (None, _) => Which::Pause,
            };
            RunningTimer { state: name(&source), after, deadline: timer.deadline.as_whole().unwrap_or_default() }
        });
        let open = state.requests.iter().filter_map(|open| {
            let Asked { request, step, stream, .. } =
                instance.agenda.questions.iter().find(|asked| asked.request.id == open.id)?;
            let invocation = Invocation::new(
                table,
                &table.probes[request.probe].signature,
                &request.args,
                request.line,
                (*stream).into(),
            );
            Some(OpenQuestion { id: open.id.0, state: name(&open.state), step: *step, invocation })
        });
        let calls = machine.open_calls().iter().map(|call| StoredCall {
            step: call.id.step,
            position: call.id.position,
            request: call.request.id.0,
            state: name(&call.request.state),
            op: table.ops[call.op].name.clone(),
            attempt: call.attempt,
            invocation: Invocation::new(table, &table.ops[call.op], &call.args, call.line, Origin::default()),
        });
        let vars = table.vars.entries().map(|(id, var)| (id, var, &state.vars[id]));
        let vars =
            vars.filter(|&(id, _, value)| catalog.is_written(id) && picks(value)).map(|(_, var, value)| (var, value));
        let json = |value, ty| serde_json::to_value(table.show(value, ty)).unwrap_or_default();
        Self {
            steps: machine.steps(),
            line: instance.line,
            micros: machine.now(),
            halted: instance.machine.is_halted(),
            active: state.active.iter().map(name).collect(),
            history: history.map(|(id, states)| (name(id), states.iter().map(name).collect())).collect(),
            timers: timers.collect(),
            questions: open.collect(),
            calls: calls.collect(),
            next_question: state.next_request.0,
            vars: Fields(vars.map(|(var, value)| (var.name.clone(), json(value, &var.ty))).collect()),
        }
    }
}

impl DeferredInput {
    pub(crate) fn of(table: &Table, Deferred { step, line, origin, event, args }: &Deferred) -> Self {
        let signature = &table.events[*event].signature;
        Self {
            event: signature.name.clone(),
            step: *step,
            invocation: Invocation::new(table, signature, args, *line, *origin),
        }
    }
}

impl UnfinishedOp {
    pub(crate) fn of(op: &Op) -> Self {
        let invocation = Invocation::new(&op.table, &op.table.ops[op.op], &op.args, op.line, op.stream.into());
        Self {
            step: op.number.step,
            position: op.number.position,
            op: op.name().into(),
            is_owed: op.is_owed,
            invocation,
        }
    }
}

impl Invocation {
    fn new(table: &Table, signature: &Signature, args: &[Value], line: u64, origin: Origin) -> Self {
        let reply_to = origin.reply_to.map(|op| op.to_string());
        Self {
            line,
            from_events: Stream::from(origin) == Stream::Events,
            reply_to,
            args: Fields::of(table, signature, args),
        }
    }

    fn stream(&self) -> Stream {
        if self.from_events { Stream::Events } else { Stream::Input }
    }

    fn origin(&self) -> Origin {
        Origin { reply_to: self.reply_to.as_ref().and_then(|op| op.parse().ok()), ..self.stream().into() }
    }
}

fn afters(table: &Table, state: StateId) -> impl Iterator<Item = HandlerId> {
    let is_after = |&handler: &HandlerId| {
        matches!(table.handlers[handler].trigger, Trigger::After(_)) && !table.is_implicit(handler)
    };
    table.handlers_of(state).iter().copied().filter(is_after)
}
