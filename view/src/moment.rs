//! One step of a run in words, with the steps around it, and what could come next.

use crate::outline::{field, is_input};
use crate::timeline::{Position, Timeline, parse};
use afsmc_host::StoredStep;
use afsmc_runtime::duration::{Readable, SECOND};
use afsmc_runtime::listing::{args_text, facts_text, fields_text, input_text, literal_text, readable_trigger};
use afsmc_runtime::table::Trigger;
use afsmc_runtime::{
    Cause, EventId, HandlerId, Id, OpenCall, Outcome, Record, Refusal, Request, RunState, Table, Type,
};
use afsmc_runtime::{SentOp, Taken, clipped, counted};
use serde::Serialize;
use serde_json::{Value as Json, json};
use std::collections::BTreeSet;
use std::ops::RangeInclusive;

/// How many steps the page is given on each side of the one that it shows.
const NEIGHBOURS: u64 = 40;
/// How much of a text, and of a list of things, is shown.
const LONGEST: usize = 2_000;
const MOST_ITEMS: usize = 30;

#[derive(Default, Serialize)]
pub(crate) struct Moment {
    pub(crate) at: u64,
    pub(crate) last: u64,
    pub(crate) steps: Vec<Json>,
    pub(crate) time: String,
    pub(crate) active: Vec<usize>,
    /// The handlers that the step ran, also if it was undone.
    pub(crate) taken: Vec<usize>,
    pub(crate) values: Vec<Json>,
    timers: Vec<Json>,
    /// The open questions and calls.
    requests: Vec<Json>,
    deferred: Vec<String>,
    /// The events that an active state handles or defers.
    offers: BTreeSet<String>,
    /// Why the run takes no more input.
    ended: Option<&'static str>,
    /// Something that the last request wants said.
    pub(crate) notice: Option<String>,
}

pub(crate) fn window(at: u64, last: u64) -> RangeInclusive<u64> {
    at.saturating_sub(NEIGHBOURS)..=last.min(at + NEIGHBOURS)
}

/// A row of the timeline.
pub(crate) fn step(step: &StoredStep) -> Json {
    let arrows = step.transitions.iter().map(|taken| match &taken.to {
        Some(to) => format!("{} → {to}", taken.from),
        None => format!("{} in {}", taken.on, taken.from),
    });
    let failure = step.failure.as_ref().map(|reason| format!("failed: {reason}"));
    let fallback = failure.or(step.fallback.as_ref().map(|cause| format!("else: {cause}")));
    let ops = step.ops.iter().map(|op| {
        let text = clipped(&fields_text(&op.op, &op.args.0), LONGEST);
        op.attempt.map_or(format!("do {text}"), |attempt| format!("call {text} as {}, try {attempt}", op.id))
    });
    json!({
        "step": step.step,
        "time": time(step.time),
        "input": clipped(&step.input.as_ref().map_or("start".into(), input_text), LONGEST),
        "outcome": step.outcome,
        "reason": step.reason.as_ref().or(fallback.as_ref()).map(|reason| clipped(reason, LONGEST)),
        "arrows": if step.input.is_none() { some(step.states.iter().map(|state| format!("→ {state}"))) } else { some(arrows) },
        "ops": some(ops.chain(step.cancelled.iter().map(|id| format!("cancelled {id}"))).collect::<Vec<_>>().into_iter()),
    })
}

pub(crate) fn time(seconds: f64) -> String {
    Readable((seconds * SECOND as f64).round() as i64).to_string()
}

fn some(items: impl ExactSizeIterator<Item = String>) -> Vec<String> {
    let more = items.len().checked_sub(MOST_ITEMS + 1).map(|more| format!("and {} more", more + 1));
    items.take(MOST_ITEMS).chain(more).collect()
}

fn step_of(record: &Record<'_>) -> Json {
    let stored = serde_json::to_string(record).and_then(|json| serde_json::from_str(&json));
    stored.as_ref().map(step).unwrap_or_default()
}

pub(crate) fn value(name: &str, text: &str, before: Option<&str>) -> Json {
    let before = before.filter(|&before| before != text).map(|before| clipped(before, LONGEST));
    json!({"name": name, "value": clipped(text, LONGEST), "before": before})
}

/// Each `var` and `pub let`, as a literal.
fn values<'a>(record: &Record<'a>) -> Vec<(&'a str, String)> {
    let table = record.table;
    let vars = table.vars.iter().zip(record.state.vars.iter());
    let implicit = BTreeSet::from_iter(table.states.iter().flat_map(|state| &state.call).flat_map(|call| call.vars()));
    let vars = table.vars.ids().zip(vars).filter(|(id, _)| !implicit.contains(id)).map(|(_, var)| var);
    let mut values = Vec::from_iter(vars.map(|(var, own)| (var.name.as_str(), literal_text(table, own, &var.ty))));
    let names: BTreeSet<_> = values.iter().map(|&(name, _)| name).collect();
    let lets = record.values().filter(|(name, ..)| !names.contains(name));
    values.extend(lets.map(|(name, own, ty)| (name, own.map_or("?".into(), |own| literal_text(table, &own, ty)))));
    values
}

impl Moment {
    pub(crate) fn of(timeline: &Timeline, at: u64) -> Self {
        let (last, at) = (timeline.last_step(), at.min(timeline.last_step()));
        let (window, mut moment, mut before) = (window(at, last), Self { at, last, ..Self::default() }, Vec::new());
        timeline.replay(*window.start(), *window.end(), &mut |record, _| {
            moment.steps.extend(window.contains(&record.step).then(|| step_of(record)));
            if record.step + 1 == at {
                before = values(record).into_iter().map(|(_, text)| text).collect();
            } else if record.step == at {
                moment.show(record, &before);
            }
        });
        moment.offer(timeline.until(at).end());
        moment
    }

    fn show(&mut self, record: &Record<'_>, before: &[String]) {
        self.time = Readable(record.time()).to_string();
        self.active = record.state.active.iter().map(|id| id.index()).collect();
        self.taken = record.report.transitions.iter().map(|taken| taken.handler.index()).collect();
        let values = values(record).into_iter().enumerate();
        self.values = values.map(|(at, (name, text))| value(name, &text, before.get(at).map(|own| &**own))).collect();
    }

    /// What waits, at the position from which an input would go on.
    fn offer(&mut self, Position { machine, questions }: &Position) {
        let (table, state) = (&**machine.table(), machine.state());
        if machine.is_over() {
            return self.ended =
                Some(if machine.is_halted() { "A fault has ended the run." } else { "The run has finished." });
        }
        let mut timers = Vec::from_iter(state.timers.iter().map(|timer| (timer.deadline.as_whole(), timer.handler)));
        timers.sort_by_key(|&(deadline, _)| deadline);
        let timer = |(deadline, handler): (Option<i64>, HandlerId)| {
            let left = Readable(deadline.unwrap_or_default() - machine.now()).to_string();
            let taken = Taken { handler, event: None };
            let arrow = taken.targets(table).map(|targets| format!(" → {targets}")).unwrap_or_default();
            json!({"state": taken.source(table), "text": readable_trigger(table, handler) + &arrow, "left": left})
        };
        self.timers = timers.into_iter().take(MOST_ITEMS).map(timer).collect();
        let questions = questions.iter().filter_map(|request| question(table, state, request));
        self.requests =
            questions.chain(machine.open_calls().iter().map(|open| call(table, open))).take(MOST_ITEMS).collect();
        self.deferred =
            some(machine.deferred().into_iter().map(|(_, event)| table.events[event].signature.name.clone()));
        let handlers = state.active.iter().flat_map(|&active| table.handlers_of(active));
        let handled = handlers
            .flat_map(|&id| if let Trigger::On(events) = &table.handlers[id].trigger { &events[..] } else { &[] });
        let events = handled.chain(state.active.iter().flat_map(|&active| &table.states[active].defers));
        self.offers =
            events.filter(|&&id| is_input(table, id)).map(|&id| table.events[id].signature.name.clone()).collect();
    }
}

fn question(table: &Table, state: &RunState, request: &Request) -> Option<Json> {
    let (probe, asker) =
        (&table.probes[request.probe], state.requests.iter().find(|open| open.id == request.id)?.state);
    let confidence = field(table, "confidence", &Type::Float, Some(&0.9.into()));
    let fields = match (&probe.signature.result, probe.choices.first()) {
        (Some(ty), _) => vec![field(table, "value", ty, None), confidence],
        (None, Some(first)) => {
            let names = Vec::from_iter(probe.choices.iter().map(|choice| &choice.name));
            vec![
                json!({"name": "choice", "type": "a choice", "kind": "enum", "options": names, "first": first.name}),
                confidence,
            ]
        }
        (None, None) => vec![field(table, "text", &Type::Text, None)],
    };
    Some(json!({
        "kind": "answer",
        "id": request.id.0,
        "name": probe.signature.name,
        "state": table.states[asker].name,
        "sent": clipped(&args_text(table, &probe.signature, request.args.iter().map(Some)), LONGEST),
        "remark": probe.ask,
        "fields": fields,
    }))
}

fn call(table: &Table, open: &OpenCall) -> Json {
    let op = &table.ops[open.op];
    json!({
        "kind": "reply",
        "id": open.request.id.0,
        "name": op.name,
        "state": table.states[open.request.state].name,
        "sent": clipped(&args_text(table, op, open.args.iter().map(Some)), LONGEST),
        "remark": format!("The call {}, try {}", open.id, open.attempt),
        "fields": Vec::from_iter(op.result.iter().map(|ty| field(table, "value", ty, None))),
    })
}

/// What an input would do, without taking it.
pub(crate) fn trial(position: &Position, json: &str) -> Json {
    if let Err(reason) = parse(position.machine.table(), json) {
        return json!({"outcome": "invalid", "text": reason});
    }
    let mut first = Json::Null;
    position.clone().take(0, json, 1, &mut |record, _| {
        if first.is_null() {
            let text = match (record.outcome, record.cause) {
                (Outcome::Refused(Refusal::NoGuard), Cause::Event(event, _)) => failed_guards(record, event),
                _ => record.reason().unwrap_or_else(|| effect(record)),
            };
            first = json!({"outcome": record.outcome.name(), "text": clipped(&text, LONGEST)});
        }
    });
    first
}

fn effect(record: &Record<'_>) -> String {
    let table = record.table;
    let is_new_leaf = |leaf: &_| record.report.entered.contains(leaf);
    let entered = Vec::from_iter(record.state.leaves(table).filter(is_new_leaf).map(|leaf| &*table.states[leaf].name));
    let mut parts = vec![match entered.len() {
        0 => "stays".into(),
        1..=4 => format!("→ {}", entered.join(", ")),
        count => format!("→ {}", counted(count, "state")),
    }];
    parts.extend(record.fallback().map(|cause| format!("else: {}", cause.name())));
    parts.extend(record.failure().map(|reason| format!("the try fails: {reason}")));
    let keyword = |sent: &SentOp<'_>| if sent.attempt.is_some() { "call" } else { "do" };
    parts.extend(record.ops().take(3).map(|sent| format!("{} {}", keyword(&sent), table.ops[sent.op].name)));
    parts.join(" · ")
}

/// The runtime's reason, which names the guards, and then the values that they read.
fn failed_guards(record: &Record<'_>, event: EventId) -> String {
    let table = record.table;
    let handlers =
        record.state.active.iter().flat_map(|&state| table.handlers_of(state)).map(|&id| &table.handlers[id]);
    let guards = handlers.filter(|own| matches!(&own.trigger, Trigger::On(events) if events.contains(&event)));
    let facts = guards.filter_map(|own| own.guard).flat_map(|guard| facts_text(table, guard, record.state));
    let facts = Vec::from_iter(BTreeSet::from_iter(facts));
    let reason = record.reason().unwrap_or_default();
    if facts.is_empty() { reason } else { format!("{reason}\nnow {}", facts.join(", ")) }
}
