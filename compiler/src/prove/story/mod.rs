//! Tells a witness as a story against the source.

mod beats;

use crate::standard::{OPS_REPORTED, StandardOp};
use crate::{Diagnostic, Program, counted};
use afsmc_prover::{Counterexample, StepFault, Witness, replay};
use afsmc_runtime::duration::Readable;
use afsmc_runtime::listing::{facts_text, leaves_text};
use afsmc_runtime::table::{Parts, PropertyKind};
use afsmc_runtime::{Cause, ExprId, FaultKind, HandlerId, Outcome, PropertyId, Record, RunState, Table};
use beats::{Beats, MOST_ARROWS};
use std::collections::BTreeMap;
use std::sync::Arc;

/// A longer witness is given only in the JSON format.
const MOST_PRINTED_LINES: usize = 8;
const MOST_LABELS: usize = 5;

/// How a story ends.
#[derive(Clone, Copy)]
pub(super) enum Ending {
    /// At the step that breaks this invariant.
    Breaks(PropertyId),
    /// At this fault.
    Faults(StepFault),
    /// With its last line, where the values of this expression matter.
    Arrives(Option<ExprId>),
    /// With this `leadsto`'s conclusion still owed.
    Owed(PropertyId),
}

/// What a replay has shown.
#[derive(Default)]
struct Story {
    beats: Beats,
    /// For each handler that ran, the last record and the last input on which it did.
    handlers: BTreeMap<HandlerId, (u64, usize, usize)>,
    /// Where it ended, and whether that step was undone.
    end: Option<(RunState, bool)>,
    has_ended: bool,
    /// The input and the time since which a conclusion is owed.
    owed_since: Option<(usize, i64)>,
    /// The last fault on the way, with its input.
    fault: Option<(usize, String)>,
    needs_reply: bool,
}

/// The machine without its invariants, which stays where it has broken one.
pub(super) fn without_invariants(table: &Arc<Table>) -> Arc<Table> {
    Table::new(Parts { properties: Default::default(), ..(***table).clone() }).map_or_else(|_| table.clone(), Arc::new)
}

/// Adds the story and the witness to a finding.
pub(super) fn tell(program: &Program, run: &Counterexample, ending: Ending, finding: &mut Diagnostic) {
    let (table, stem, round) = (&program.table, run.witness.len(), run.repeated.as_deref().unwrap_or_default());
    let (lines, mut story) =
        (if round.is_empty() { &run.witness } else { &[&run.witness[..], round].concat() }, Story::default());
    let on = if let Ending::Faults(_) = ending { table.clone() } else { without_invariants(table) };
    let machine = replay(&on, lines, |fed, record| story.follow(table, fed, record, ending));
    let end = story.end.take().unwrap_or_else(|| (machine.state().clone(), false));
    let told = if machine.is_over() { stem.min(story.beats.len()) } else { stem };
    story.beats.at(lines.len() + 1);

    label_handlers(program, &story.handlers, finding);
    let heading =
        if told == 0 { "it happens at the start:".into() } else { format!("it takes {}:", counted(told, "input")) };
    finding.notes.push(std::iter::once(heading).chain(story.beats.rows(0..told + 1)).collect::<Vec<_>>().join("\n"));
    if !round.is_empty() {
        let rows = story.beats.rows(stem + 1..lines.len() + 1);
        finding.notes.push(
            std::iter::once("and then this can go on for ever:".into()).chain(rows).collect::<Vec<_>>().join("\n"),
        );
    }
    if let Some((input, reason)) = story.fault.filter(|_| machine.is_halted()) {
        finding.notes.push(format!("input {input} ends the run with a fault: {reason}"));
    }
    if let Some((input, since)) = story.owed_since {
        let how_long = if machine.is_over() {
            "the run has ended".into()
        } else {
            format!("{} have passed", Readable(machine.now() - since))
        };
        let since = if input == 0 { "the start".into() } else { format!("input {input}") };
        finding.notes.push(if round.is_empty() {
            format!("it is owed since {since}, and {how_long}")
        } else {
            format!("it is owed since {since}")
        });
    }
    finding.notes.extend(final_facts(table, ending, end));
    finding.notes.extend(earlier_invariant(table, &run.witness, ending));
    offer_replay(run, story.needs_reply, finding);
}

impl Story {
    fn follow(&mut self, table: &Table, fed: usize, record: &Record<'_>, ending: Ending) {
        let is_answered = |op| StandardOp::of(record.table, op).is_some_and(StandardOp::is_lookup);
        self.needs_reply |= record.report.ops().any(|(op, _)| is_answered(op));
        if self.has_ended && !matches!(record.cause, Cause::Wait(_)) {
            return;
        }
        let holds = |condition| record.holds(condition) == Ok(true);
        let is_end = !self.has_ended
            && match ending {
                Ending::Breaks(id) => record.is_step() && !holds(table.properties[id].expr),
                Ending::Faults(fault) => {
                    StepFault::of(record.outcome, record.report).is_some_and(|seen| seen.is_like(fault))
                }
                Ending::Arrives(_) => false,
                Ending::Owed(id) => {
                    let (PropertyKind::LeadsTo { premise, within }, conclusion) =
                        (table.properties[id].kind, table.properties[id].expr)
                    else {
                        return;
                    };
                    let is_late =
                        self.owed_since.zip(within).is_some_and(|((_, since), bound)| record.time() - since > bound);
                    if record.is_step() && !is_late {
                        self.owed_since = self
                            .owed_since
                            .or(holds(premise).then_some((fed, record.time())))
                            .filter(|_| !holds(conclusion));
                    }
                    false
                }
            };
        let is_aside = matches!(record.outcome, Outcome::Fault(_)) && !is_end;
        self.fault = is_aside.then(|| Some((fed, record.reason()?))).flatten().or(self.fault.take());
        self.beats.at(fed).add(record, is_aside);
        for (position, taken) in record.report.transitions.iter().take(MOST_ARROWS).enumerate() {
            self.handlers.insert(taken.handler, (record.step, position, fed));
        }
        if is_end {
            (self.end, self.has_ended) = (Some((record.state.clone(), record.outcome.is_failure())), true);
        }
    }
}

/// The values that matter where it ends.
fn final_facts(table: &Table, ending: Ending, (state, is_undone): (RunState, bool)) -> Option<String> {
    let about = match ending {
        Ending::Breaks(id) | Ending::Owed(id) => Some(table.properties[id].expr),
        Ending::Faults(StepFault::Range(expr)) => Some(expr),
        Ending::Faults(_) => None,
        Ending::Arrives(about) => about,
    };
    let place = format!("in {}", leaves_text(table, &state));
    let mut facts: Vec<String> =
        about.into_iter().flat_map(|about| facts_text(table, about, &state)).filter(|fact| *fact != place).collect();
    if facts.is_empty() {
        // A call's own vars, such as `paying:try`, are in no source.
        let written = table.vars.entries().filter(|(_, var)| !var.name.contains(':'));
        let changed = written.filter(|(id, var)| state.vars[*id] != var.initial).take(MOST_LABELS);
        facts.extend(changed.map(|(id, var)| format!("{} = {}", var.name, table.show(&state.vars[id], &var.ty))));
    }
    let facts: Vec<String> = (!state.active.is_empty()).then_some(place).into_iter().chain(facts).collect();
    (!facts.is_empty())
        .then(|| format!("{}: {}", if is_undone { "before the last step" } else { "in the end" }, facts.join(", ")))
}

/// Says so if a real run meets another invariant first, since each property is judged on its own.
fn earlier_invariant(table: &Arc<Table>, witness: &Witness, ending: Ending) -> Option<String> {
    let is_other = |id| !matches!(ending, Ending::Breaks(own) if own == id);
    table.properties.entries().find(|&(id, property)| property.kind == PropertyKind::Invariant && is_other(id))?;
    let mut first = None;
    replay(table, witness, |fed, record| {
        if let Outcome::Fault(fault) = record.outcome
            && let FaultKind::Invariant(id) = fault.kind
        {
            first.get_or_insert((fed, id));
        }
    });
    let (input, id) = first.filter(|&(_, id)| is_other(id) && !matches!(ending, Ending::Faults(_)))?;
    let place = if input == 0 { "the start".into() } else { format!("input {input}") };
    Some(format!("a real run has a fault at {place}, which breaks the invariant `{}` first", table.properties[id].name))
}

fn offer_replay(run: &Counterexample, needs_reply: bool, finding: &mut Diagnostic) {
    // The run would reply to these ops itself, where the witness has replies of its own in mind.
    let witness: Witness =
        needs_reply.then(|| OPS_REPORTED.into()).into_iter().chain(run.witness.iter().cloned()).collect();
    let round = run.repeated.as_deref().unwrap_or_default();
    let listed = |lines: &[Arc<str>]| lines.iter().map(|line| format!("\n  {line}")).collect::<String>();
    finding.notes.extend(match witness.len() + round.len() {
        0 => None,
        1..=MOST_PRINTED_LINES if round.is_empty() => {
            Some(format!("to replay it, give these lines to `afsmc run --model none`:{}", listed(&witness)))
        }
        1..=MOST_PRINTED_LINES => Some(format!(
            "to replay it, give these lines to `afsmc run --model none`, the last {} again and again:{}{}",
            if round.len() == 1 { "one".into() } else { round.len().to_string() },
            listed(&witness),
            listed(round)
        )),
        _ if round.is_empty() => {
            Some("to replay it, give `afsmc run --model none` the lines under `witness` in `--format json`".into())
        }
        _ => Some(
            "to replay it, give `afsmc run --model none` the lines under `witness` and `loop` in `--format json`"
                .into(),
        ),
    });
    (finding.witness, finding.repeated) = (Some(witness), run.repeated.clone());
}

/// Points at the last few handlers that ran, with the last input on which each did.
fn label_handlers(program: &Program, handlers: &BTreeMap<HandlerId, (u64, usize, usize)>, finding: &mut Diagnostic) {
    let (mut latest, mut labels) = (Vec::from_iter(handlers), 0);
    latest.sort_by_key(|&(_, when)| std::cmp::Reverse(when));
    for (&handler, &(.., line)) in latest {
        let span = program.places.handlers[handler];
        if labels < MOST_LABELS && span != finding.span && finding.related.iter().all(|&(other, _)| other != span) {
            finding.related(span, if line == 0 { "at the start".into() } else { format!("on input {line}") });
            labels += 1;
        }
    }
}
