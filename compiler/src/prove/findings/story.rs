//! Tells a witness as a story against the source.

use crate::listing::{args_text, facts_text, leaves_text};
use crate::prove::witness::{Witness, replay};
use crate::standard::{OPS_REPORTED, StandardOp};
use crate::{Diagnostic, Program, counted};
use afsmc_runtime::duration::Readable;
use afsmc_runtime::table::Parts;
use afsmc_runtime::{Cause, Content, ExprId, HandlerId, Outcome, Record, Table};
use std::sync::Arc;

/// A longer witness is given only in the JSON format.
const MOST_PRINTED_LINES: usize = 8;
const MOST_ROWS: usize = 40;
const MOST_LABELS: usize = 5;
const MOST_ARROWS: usize = 6;
/// The longest series of inputs that is folded when it repeats.
const LONGEST_REFRAIN: usize = 6;

/// One input line, and what it led to.
#[derive(Clone, Default, PartialEq)]
struct Beat {
    input: String,
    effects: Vec<String>,
}

/// Adds the story and the witness to a finding. `about` is the expression whose values matter at the end.
pub(super) fn tell(program: &Program, witness: &Witness, about: Option<ExprId>, finding: &mut Diagnostic) {
    // Without its invariants the machine stays where it broke one, so the values there can be shown.
    let lenient = Table::new(Parts { properties: Default::default(), ..(**program.table).clone() });
    let (mut fault_step, mut needs_reply) = (None, false);
    let (mut beats, mut handlers) = (vec![Beat::default(); witness.len() + 1], Vec::new());
    replay(&program.table, witness, |fed, record| {
        let is_answered = |op| StandardOp::of(record.table, op).is_some_and(StandardOp::is_lookup);
        needs_reply |= record.report.ops().any(|(op, _)| is_answered(op));
        if fault_step.is_none() || matches!(record.cause, Cause::Wait(_)) {
            beats[fed].add(record);
            let taken = record.report.transitions.iter().take(MOST_ARROWS);
            handlers.extend(taken.map(|taken| (taken.handler, fed)));
            fault_step = fault_step.or(matches!(record.outcome, Outcome::Fault(_)).then_some(record.step));
        }
    });
    let mut ending = None;
    replay(&lenient.map_or_else(|_| program.table.clone(), Arc::new), witness, |fed, record| {
        if fed == witness.len() && fault_step.is_none_or(|step| step == record.step) {
            ending = Some((record.state.clone(), matches!(record.outcome, Outcome::Fault(_))));
        }
    });

    label_handlers(program, &handlers, finding);
    let heading = if witness.is_empty() {
        "it happens at the start:".into()
    } else {
        format!("it takes {}:", counted(witness.len(), "input"))
    };
    finding.notes.push(std::iter::once(heading).chain(rows(&beats)).collect::<Vec<_>>().join("\n"));
    if let Some((state, is_undone)) = ending {
        let place = format!("in {}", leaves_text(&program.table, &state));
        let mut facts: Vec<String> = about
            .into_iter()
            .flat_map(|about| facts_text(&program.table, about, &state))
            .filter(|fact| *fact != place)
            .collect();
        if facts.is_empty() {
            let changed =
                program.table.vars.entries().filter(|(id, var)| state.vars[*id] != var.initial).take(MOST_LABELS);
            facts.extend(
                changed.map(|(id, var)| format!("{} = {}", var.name, program.table.show(&state.vars[id], &var.ty))),
            );
        }
        let facts: Vec<String> = (!state.active.is_empty()).then(|| place.clone()).into_iter().chain(facts).collect();
        finding.notes.extend((!facts.is_empty()).then(|| {
            format!("{}: {}", if is_undone { "before the last step" } else { "in the end" }, facts.join(", "))
        }));
    }
    // The run would reply to these ops itself, where the witness has replies of its own in mind.
    let witness: Witness = needs_reply.then(|| OPS_REPORTED.into()).into_iter().chain(witness.clone()).collect();
    finding.notes.extend(match witness.len() {
        0 => None,
        1..=MOST_PRINTED_LINES => {
            Some(format!("to replay it, give these lines to `afsmc run --model none`:\n  {}", witness.join("\n  ")))
        }
        _ => Some("to replay it, give `afsmc run --model none` the lines under `witness` in `--format json`".into()),
    });
    finding.witness = Some(witness);
}

/// Points at the last few handlers that ran, with the last input on which each did.
fn label_handlers(program: &Program, handlers: &[(HandlerId, usize)], finding: &mut Diagnostic) {
    let mut labels = 0;
    for &(handler, line) in handlers.iter().rev() {
        let span = program.places.handlers[handler];
        if labels < MOST_LABELS && span != finding.span && finding.related.iter().all(|&(other, _)| other != span) {
            finding.related(span, if line == 0 { "at the start".into() } else { format!("on input {line}") });
            labels += 1;
        }
    }
}

impl Beat {
    fn add(&mut self, record: &Record<'_>) {
        let table = record.table;
        let input = match record.cause {
            Cause::Start => "start".into(),
            Cause::Event(event, args) => args_text(table, &table.events[event].signature, args.iter().map(Some)),
            Cause::Wait(micros) => format!("wait {}", Readable(micros)),
            Cause::Timer(_) => String::new(),
            Cause::Unreadable(_) | Cause::Remark(_) => "an unreadable line".into(),
            Cause::Answer(probe, _, answer) => {
                let probe = &table.probes[probe].signature.name;
                match &answer.content {
                    Content::Choice { unlike: true, .. } => format!("{probe} finds it unlike its examples"),
                    Content::Choice { name, confidence, .. } => format!("{probe} answers {name} at {confidence}"),
                    Content::Text(text) => format!("{probe} answers {text:?}"),
                    Content::Error(_) => format!("{probe} fails"),
                }
            }
        };
        if self.input.is_empty() || matches!(record.cause, Cause::Wait(_)) {
            self.input = input;
        }
        let moved = record.report.transitions.iter().filter(|_| record.step > 0 || record.outcome.is_failure());
        let arrows = moved.filter_map(|taken| Some(format!("{} → {}", taken.source(table), taken.targets(table)?)));
        let start = matches!(record.cause, Cause::Start)
            .then(|| leaves_text(table, record.state))
            .filter(|leaves| !leaves.is_empty());
        let unhandled =
            matches!(record.outcome, Outcome::Refused(_) | Outcome::Deferred).then(|| record.outcome.name().to_owned());
        let effects = arrows.chain(start.map(|leaves| format!("in {leaves}"))).chain(unhandled);
        self.effects.extend(effects.take((MOST_ARROWS + 1).saturating_sub(self.effects.len())));
        if let Some(one_too_many) = self.effects.get_mut(MOST_ARROWS) {
            *one_too_many = "…".into();
        }
    }
}

/// A row for each input, with repeats folded.
fn rows(beats: &[Beat]) -> Vec<String> {
    let (mut cells, mut next) = (Vec::new(), 0);
    while next < beats.len() {
        let repeats = |length: usize| {
            beats[next..].chunks_exact(length).take_while(|chunk| *chunk == &beats[next..next + length]).count()
        };
        let (length, count) = (1..=LONGEST_REFRAIN)
            .map(|length| (length, repeats(length)))
            .filter(|&(_, count)| count > 1)
            .min_by_key(|&(length, count)| std::cmp::Reverse(length * count))
            .unwrap_or((1, 1));
        for (position, beat) in beats[next..next + length].iter().enumerate() {
            let number = match (next, position, count) {
                (0, ..) | (_, 1.., _) => String::new(),
                (.., 1) => next.to_string(),
                _ => format!("{next}–{}", next + length * count - 1),
            };
            let input = match (count, length, position) {
                (1, ..) => beat.input.clone(),
                (_, 1, _) => format!("{} ×{count}", beat.input),
                (.., 0) => format!("┌ {}", beat.input),
                _ if position + 1 < length => format!("│ {}", beat.input),
                _ => format!("└ {}  ×{count}", beat.input),
            };
            cells.push((number, input, beat.effects.join(", ")));
        }
        next += length * count;
    }
    if cells.len() > MOST_ROWS {
        cells.splice(MOST_ROWS / 2..cells.len() - MOST_ROWS / 2, [("…".into(), String::new(), String::new())]);
    }
    let numbers = cells.iter().map(|(number, ..)| number.chars().count()).max().unwrap_or_default();
    let inputs =
        cells.iter().map(|(_, input, _)| input.chars().count()).filter(|&width| width <= 80).max().unwrap_or_default();
    cells
        .iter()
        .map(|(number, input, effects)| format!("  {number:>numbers$}  {input:<inputs$}  {effects}").trim_end().into())
        .collect()
}
