//! The account of one step.

use crate::listing::clipped_expr_text;
use crate::table::{Table, Trigger};
use crate::{
    Answer, CallReply, Calls, EventId, ExprId, Fallback, Fault, HandlerId, OpId, OpNumber, Origin, Outcome, ProbeId,
    Refusal, Report, Request, RunState, Seam, SentOp, StateId, Stepper, Taken, Type, Value,
};
use alloc::boxed::Box;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt;

/// How many guards a refusal shows, and how many bytes of each.
const MOST_GUARDS: usize = 5;
const GUARD_BYTES: usize = 200;

/// What came in, what it did, and where the run stands now. It serialises as `run --format json` prints it.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    /// The run's key, which a host of many runs fills in.
    pub key: Option<&'a str>,
    /// The record's number; the start is 0.
    pub step: u64,
    /// The input line that led to it.
    pub line: u64,
    /// That line's stream, and the op that the input replies to.
    pub origin: &'a Origin,
    /// What came in.
    pub cause: Cause<'a>,
    /// How it ended.
    pub outcome: &'a Outcome,
    /// What it did.
    pub report: &'a Report,
    /// What took the step.
    pub stepper: &'a Stepper,
    /// The open calls, and those that it has cancelled.
    pub calls: &'a Calls,
    /// Where the run stands after it.
    pub state: &'a RunState,
    /// The machine.
    pub table: &'a Table,
}

/// What a record is about.
#[derive(Clone, Copy, Debug)]
pub enum Cause<'a> {
    /// The run began.
    Start,
    /// An event came.
    Event(EventId, &'a [Value]),
    /// The timer of this `after` fired.
    Timer(HandlerId),
    /// An answer to a probe came, for this state if one was waiting for it.
    Answer(ProbeId, Option<StateId>, &'a Answer),
    /// A reply came, for the call of this id and op if that was open.
    Reply(&'a CallReply, Option<(OpNumber, OpId)>),
    /// So many microseconds passed.
    Wait(i64),
    /// This line could not be read.
    Unreadable(&'a str),
    /// This line, such as a typed `expect`, is no input of the machine.
    Remark(&'a str),
}

impl<'a> Record<'a> {
    /// Microseconds since the run began.
    pub fn time(&self) -> i64 {
        self.state.now.as_whole().unwrap_or_default()
    }

    /// The names of the active leaves.
    pub fn states(&self) -> impl Iterator<Item = &'a str> + Clone + use<'a> {
        self.state.leaf_names(self.table)
    }

    /// Every `pub` value with its name and type. A `let` has no value where working it out is a fault.
    pub fn values(&self) -> impl Iterator<Item = (&'a str, Option<Value>, &'a Type)> + Clone + use<'a> {
        let (table, state) = (self.table, self.state);
        table.public.iter().map(move |(name, expr)| {
            (name.as_str(), table.evaluate(state, *expr, Seam::default()).ok(), &table.exprs[*expr].ty)
        })
    }

    /// Whether it is of a step that was kept, after which the properties are looked at.
    pub fn is_step(&self) -> bool {
        let is_input = matches!(
            self.cause,
            Cause::Start | Cause::Event(..) | Cause::Timer(_) | Cause::Answer(..) | Cause::Reply(..)
        );
        is_input
            && matches!(
                self.outcome,
                Outcome::Handled | Outcome::Deferred | Outcome::Refused(Refusal::NoHandler | Refusal::NoGuard)
            )
    }

    /// Whether a condition holds after the step, as an invariant would see it.
    pub fn holds(&self, condition: ExprId) -> Result<bool, Box<Fault>> {
        self.stepper.holds(self.table, self.state, condition, Seam::default())
    }

    /// The handlers that ran; none after a fault.
    pub fn transitions(&self) -> &'a [Taken] {
        if self.outcome.is_failure() { &[] } else { &self.report.transitions }
    }

    /// Why `else` was taken, if it was.
    pub fn fallback(&self) -> Option<Fallback> {
        self.report.fallback.filter(|_| !self.outcome.is_failure())
    }

    /// The ops that the step sends out, by `do` or as tries of calls.
    pub fn ops(&self) -> impl Iterator<Item = SentOp<'a>> + Clone + use<'a> {
        let (step, tries) = (self.step, &self.calls.tries);
        self.report.ops().enumerate().map(move |(position, (op, args))| {
            match tries.iter().find(|sent| sent.0 == position) {
                Some(&(_, id, attempt)) => SentOp { id, op, args, attempt: Some(attempt) },
                None => SentOp { id: OpNumber { step, position: position as u32 }, op, args, attempt: None },
            }
        })
    }

    /// Why a call's try has failed, if one has.
    pub fn failure(&self) -> Option<&'a str> {
        self.report.failure.as_ref()?.as_text()
    }

    /// The questions that the step asks.
    #[inline]
    pub fn requests(&self) -> impl Iterator<Item = Request> + use<'a> {
        let (table, line) = (self.table, self.line);
        self.report.requests().filter_map(move |(open, args)| {
            Some(Request { id: open.id, probe: table.probe_of(open.state)?, args: args.into(), line })
        })
    }

    /// Why the outcome is not `handled`.
    pub fn reason(&self) -> Option<String> {
        let input = match self.cause {
            Cause::Event(event, _) => &self.table.events[event].signature.name,
            Cause::Answer(probe, ..) => &self.table.probes[probe].signature.name,
            _ => "after",
        };
        // Of several regions, only those are named that have to do with it.
        let is_concerned = |&leaf: &StateId| match (self.outcome, self.cause) {
            (Outcome::Deferred, Cause::Event(event, _)) => {
                self.table.lineage(leaf).any(|state| self.table.states[state].defers.contains(&event))
            }
            _ => true,
        };
        let place = fmt::from_fn(|f| {
            let mut leaves =
                self.state.leaves(self.table).filter(is_concerned).map(|leaf| &self.table.states[leaf].name);
            leaves.next().into_iter().try_for_each(|first| write!(f, "`{first}`"))?;
            leaves.try_for_each(|other| write!(f, ", `{other}`"))
        });
        Some(match self.outcome {
            Outcome::Handled => return None,
            Outcome::Deferred => format!("`{input}` is deferred in {place}"),
            Outcome::Refused(Refusal::NoHandler) => format!("no handler for `{input}` in {place}"),
            Outcome::Refused(Refusal::NoGuard) => format!("no guard held for `{input}` in {}", self.failed_guards()),
            Outcome::Refused(Refusal::Stale) => format!("stale answer: the state that asked `{input}` has been left"),
            Outcome::Refused(Refusal::NotAsked) => {
                format!("`{input}` has no open request, so the answer is stale or unasked")
            }
            Outcome::Refused(Refusal::NotCalled) if matches!(self.cause, Cause::Reply(_, None)) => {
                "stale reply: its call is not open".into()
            }
            Outcome::Refused(Refusal::NotCalled) => "stale reply: the try that it says has failed is over".into(),
            Outcome::Refused(Refusal::ModelAnswers) => {
                format!("a model answers `{input}`; answer lines need `--model none`")
            }
            Outcome::Refused(Refusal::Finished) => "the run is over".into(),
            Outcome::Invalid(reason) => format!("line {}: {reason}", self.line),
            Outcome::Fault(fault) => fault.describe(self.table).to_string(),
        })
    }

    /// The states whose handlers were tried, each with its guards. A refusal changes nothing, so they are still active.
    fn failed_guards(&self) -> String {
        let table = self.table;
        let was_tried = |&id: &HandlerId| match (self.cause, &table.handlers[id].trigger) {
            (Cause::Event(event, _), Trigger::On(events)) => events.contains(&event),
            (Cause::Timer(timer), _) => timer == id,
            _ => false,
        };
        let mut tried = self.state.active.iter().flat_map(|&state| table.handlers_of(state)).copied().filter(was_tried);
        let shown: Vec<_> = tried.by_ref().take(MOST_GUARDS).map(|id| &table.handlers[id]).collect();
        let states = shown.chunk_by(|one, other| one.source == other.source).map(|handlers| {
            let guards = handlers.iter().filter_map(|handler| handler.guard);
            let guards: Vec<String> = guards.map(|guard| clipped_expr_text(table, guard, GUARD_BYTES)).collect();
            format!("`{}` (if {})", table.states[handlers[0].source].name, guards.join("; if "))
        });
        let more = Some(tried.count()).filter(|&more| more > 0).map(|more| format!("and {more} more"));
        states.chain(more).collect::<Vec<_>>().join(", ")
    }
}

impl Taken {
    /// What it fired on: an event's name, `always`, `after`, or an arm such as `PROBE.CHOICE`, `PROBE.else` or `OP.ok`.
    pub fn trigger(self, table: &Table) -> impl fmt::Display + '_ {
        fmt::from_fn(move |f| {
            let handler = &table.handlers[self.handler];
            let probe = table.probe_of(handler.source).map(|probe| &table.probes[probe]);
            let call = table.states[handler.source].call.as_ref();
            match (&handler.trigger, self.event, probe) {
                (_, Some(event), _) => f.write_str(&table.events[event].signature.name),
                (trigger, ..)
                    if let Some(call) = call.filter(|_| trigger.is_arm() || table.is_implicit(self.handler)) =>
                {
                    let part = match trigger {
                        Trigger::Ok(_) => "ok",
                        Trigger::Failed(_) => "else",
                        _ if self.handler == call.timeout => "timeout",
                        _ => "retry",
                    };
                    write!(f, "{}.{part}", table.ops[call.op].name)
                }
                (Trigger::After(_), ..) => f.write_str("after"),
                (Trigger::Value(..), _, Some(probe)) => write!(f, "{}.value", probe.signature.name),
                (&Trigger::Choice(choice, _), _, Some(probe)) => {
                    write!(f, "{}.{}", probe.signature.name, probe.choices[choice as usize].name)
                }
                (Trigger::Entropy(_), _, Some(probe)) => write!(f, "{}.entropy", probe.signature.name),
                (Trigger::Text(_), _, Some(probe)) => write!(f, "{}.text", probe.signature.name),
                (Trigger::Else, _, Some(probe)) => write!(f, "{}.else", probe.signature.name),
                _ => f.write_str("always"),
            }
        })
    }

    /// The name of the state that it is written in.
    pub fn source(self, table: &Table) -> &str {
        &table.states[table.handlers[self.handler].source].name
    }

    /// The names of its targets, if it has an arrow.
    pub fn targets(self, table: &Table) -> Option<impl fmt::Display + '_> {
        let (first, rest) = table.handlers[self.handler].targets.split_first()?;
        Some(fmt::from_fn(move |f| {
            f.write_str(&table.states[*first].name)?;
            rest.iter().try_for_each(|&target| write!(f, ", {}", table.states[target].name))
        }))
    }
}
