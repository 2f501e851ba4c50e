//! A run as rows: each input with what it led to.

use afsmc_runtime::duration::Readable;
use afsmc_runtime::json::read_value;
use afsmc_runtime::listing::{args_text, leaves_text, literal_text};
use afsmc_runtime::table::Signature;
use afsmc_runtime::{Cause, Content, Outcome, Record};
use std::ops::Range;

const MOST_ROWS: usize = 40;
pub(super) const MOST_ARROWS: usize = 6;
/// The longest series of inputs that is folded when it repeats.
const LONGEST_REFRAIN: usize = 6;

/// The beats of a run. A long one repeats a few.
#[derive(Default)]
pub(super) struct Beats {
    distinct: Vec<Beat>,
    order: Vec<u32>,
    current: Beat,
}

/// One input line, and what it led to.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Beat {
    input: String,
    effects: Vec<String>,
}

impl Beat {
    pub(super) fn add(&mut self, record: &Record<'_>, names_fault: bool) {
        let table = record.table;
        let input = match record.cause {
            Cause::Start => "start".into(),
            Cause::Event(event, args) => args_text(table, &table.events[event].signature, args.iter().map(Some)),
            Cause::Wait(micros) => format!("wait {}", Readable(micros)),
            Cause::Timer(_) => String::new(),
            Cause::Unreadable(_) | Cause::Remark(_) => "an unreadable line".into(),
            Cause::Reply(reply, call) => match (call.map(|(_, op)| &table.ops[op]), &reply.result) {
                (None, _) => "a stale reply".into(),
                (Some(op), Err(_)) => format!("{} fails", op.name),
                (Some(op), Ok(json)) => {
                    match op.result.as_ref().and_then(|ty| Some((read_value(json, ty, table).ok()?, ty))) {
                        Some((value, ty)) => format!("{} replies {}", op.name, literal_text(table, &value, ty)),
                        None => format!("{} replies", op.name),
                    }
                }
            },
            Cause::Answer(probe, _, answer) => {
                let Signature { name: probe, result, .. } = &table.probes[probe].signature;
                match &answer.content {
                    Content::Choice { unlike: true, .. } => format!("{probe} finds it unlike its examples"),
                    Content::Choice { name, confidence, .. } => format!("{probe} answers {name} at {confidence}"),
                    Content::Text(text) => format!("{probe} answers {text:?}"),
                    Content::Value { value, confidence } => match value.as_ref().zip(result.as_ref()) {
                        Some((value, ty)) => {
                            format!("{probe} answers {} at {confidence}", literal_text(table, value, ty))
                        }
                        None => format!("{probe} finds no value"),
                    },
                    Content::Error(_) => format!("{probe} fails"),
                }
            }
        };
        if self.input.is_empty() || matches!(record.cause, Cause::Wait(_)) {
            self.input = input;
        }
        let moved = record
            .report
            .transitions
            .iter()
            .filter(|_| if record.outcome.is_failure() { !names_fault } else { record.step > 0 });
        let arrows = moved.filter_map(|taken| Some(format!("{} → {}", taken.source(table), taken.targets(table)?)));
        let start = matches!(record.cause, Cause::Start)
            .then(|| leaves_text(table, record.state))
            .filter(|leaves| !leaves.is_empty());
        let unhandled = (matches!(record.outcome, Outcome::Refused(_) | Outcome::Deferred)
            || names_fault && record.outcome.is_failure())
        .then(|| record.outcome.name().to_owned());
        let effects = arrows.chain(start.map(|leaves| format!("in {leaves}"))).chain(unhandled);
        self.effects.extend(effects.take((MOST_ARROWS + 1).saturating_sub(self.effects.len())));
        if let Some(one_too_many) = self.effects.get_mut(MOST_ARROWS) {
            *one_too_many = "…".into();
        }
    }
}

impl Beats {
    /// Ends the beat of the input before, unless a record belongs to that one.
    pub(super) fn at(&mut self, fed: usize) -> &mut Beat {
        while self.order.len() < fed {
            let beat = std::mem::take(&mut self.current);
            let known = self.distinct.iter().rev().take(4 * LONGEST_REFRAIN).position(|other| *other == beat);
            self.distinct.extend(known.is_none().then_some(beat));
            self.order.push((self.distinct.len() - 1 - known.unwrap_or(0)) as u32);
        }
        &mut self.current
    }

    /// The last input that has had a record.
    pub(super) fn len(&self) -> usize {
        self.order.len()
    }

    /// A row for each of these inputs, which have ended, with repeats folded. The start is input 0.
    pub(super) fn rows(&self, inputs: Range<usize>) -> Vec<String> {
        rows(&self.order[..inputs.end], inputs.start, &self.distinct)
    }
}

fn rows(beats: &[u32], first: usize, distinct: &[Beat]) -> Vec<String> {
    let (mut cells, mut next) = (Vec::new(), first);
    while next < beats.len() {
        let repeats = |length: usize| {
            beats[next..].chunks_exact(length).take_while(|chunk| *chunk == &beats[next..next + length]).count()
        };
        let (length, count) = (1..=LONGEST_REFRAIN)
            .map(|length| (length, repeats(length)))
            .filter(|&(_, count)| count > 1)
            .min_by_key(|&(length, count)| std::cmp::Reverse(length * count))
            .unwrap_or((1, 1));
        for (position, beat) in beats[next..next + length].iter().map(|&beat| &distinct[beat as usize]).enumerate() {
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
