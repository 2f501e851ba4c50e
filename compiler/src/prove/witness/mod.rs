//! Turns a path of the search into input lines, and runs them on the whole table to see whether they show what it saw.

mod draft;

use super::flaw::Flaw;
use super::moves::{Move, Situation};
use super::picture::Picture;
use super::search::{Node, Search};
use afsmc_runtime::{Cause, EventId, Machine, Outcome, PropertyId, Record, Seam, Table, evaluate};
use std::sync::Arc;

/// Lines of JSON for `run --model none`.
pub(super) type Witness = Vec<String>;

/// What a witness is to show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Aim {
    Fault(Flaw),
    /// The property's condition holds.
    Holds(PropertyId),
    /// The run comes to a state that this node stands for.
    Arrives(Node),
    /// The last line is this event, and is refused.
    Refused(EventId),
}

impl Search<'_> {
    /// A real run along the path, and perhaps one move more, that shows the aim.
    pub(super) fn witness(&self, path: &[(Move, Node)], last: Option<Move>, aim: Aim) -> Option<Witness> {
        self.drafts(path, last.map(|last| (last, aim))).into_iter().find_map(|mut lines| {
            let (count, mut shown_at) = (lines.len(), None);
            replay(&self.subject.whole, &lines, |fed, record| {
 let is_last = fed == count;
                let shows = match aim {
                    Aim::Fault(flaw) => Flaw::of(record.outcome, record.report) == Some(flaw),
                    Aim::Holds(property) => evaluate(record.table, record.state, record.table.properties[property].expr, Seam::default()) == Ok(true.into()),
                    Aim::Arrives(node) => shown_at.is_none() && self.stands_for(node, record),
                    Aim::Refused(event) => is_last && matches!((record.cause, record.outcome), (Cause::Event(came, _), Outcome::Refused(_)) if came == event),
                };
                shown_at = shown_at.or(shows.then_some(fed));
            });
            lines.truncate(shown_at?);
            Some(lines)
        })
    }

    fn stands_for(&self, node: Node, record: &Record<'_>) -> bool {
        let mut real =
            Situation { state: record.state.clone(), ..Situation::before_start(self.subject, self.precision) };
        let mut picture = Picture::default();
        picture.capture(self.subject, self.precision, &mut real, true);
        picture.is_covered_by(self.visited.get(node))
    }
}

/// Runs the lines as `run --model none` would. With each record, the listener hears how many lines
/// have been fed, which for a deferred input is more than its own line.
pub(super) fn replay(table: &Arc<Table>, lines: &[String], mut listener: impl FnMut(usize, &Record<'_>)) -> Machine {
    let mut machine = Machine::start(table.clone(), &mut |record: &Record<'_>| listener(0, record));
    for (fed, line) in (1..).zip(lines) {
        if !machine.is_over() {
            machine.feed(fed as u64, line, &mut |record: &Record<'_>| listener(fed, record));
        }
    }
    machine
}
