//! Turns a path of the search into input lines, and runs them on the whole table to see whether they show what it saw.

mod draft;
mod simplify;

use super::flaw::Flaw;
use super::moves::{Move, Situation};
use super::picture::Picture;
use super::search::{Node, Search};
use afsmc_runtime::{Cause, EventId, Machine, Outcome, PropertyId, Record, Seam, Table, evaluate};
use simplify::simplify;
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
        let drafts = self.drafts(path, last.map(|last| (last, aim)));
        let mut witness = drafts.into_iter().find_map(|mut lines| {
            lines.truncate(self.lines_that_show(aim, &lines)?);
            Some(lines)
        })?;
        // Nobody reads the run of a property that holds.
        if !matches!(aim, Aim::Holds(_)) {
            let length = witness.len();
            simplify(&self.subject.whole, &mut witness, |lines| self.lines_that_show(aim, lines) == Some(length));
        }
        Some(witness)
    }

    /// How many of the lines it takes to show the aim, if they do.
    fn lines_that_show(&self, aim: Aim, lines: &[String]) -> Option<usize> {
        let mut shown_at = None;
        replay(&self.subject.whole, lines, |fed, record| {
            let holds = |property: PropertyId| {
                evaluate(record.table, record.state, record.table.properties[property].expr, Seam::default())
            };
            let shows = shown_at.is_none()
                && match aim {
                    Aim::Fault(flaw) => Flaw::of(record.outcome, record.report) == Some(flaw),
                    Aim::Holds(property) => holds(property) == Ok(true.into()),
                    Aim::Arrives(node) => self.stands_for(node, record),
                    Aim::Refused(event) => {
                        let is_that_event = matches!(record.cause, Cause::Event(came, _) if came == event);
                        fed == lines.len() && is_that_event && matches!(record.outcome, Outcome::Refused(_))
                    }
                };
            shown_at = shown_at.or(shows.then_some(fed));
        });
        shown_at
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
