//! The transition, refusal and incident logs, written from the machine's records. A reset keeps them.

use crate::sub_agents::Status;
use crate::vocabulary::{Action, Health, Mode};
use afsmc_host::{Cause, Content, Fallback, FromValue, Outcome, Record, Sink};
use afsmc_runtime::EventId;
use std::io;
use std::time::Duration;

/// Each log has room for so many entries from the start, so that writing one does not allocate.
const ROOM: usize = 1024;

pub(crate) struct Logs {
    pub(crate) mode: Mode,
    pub(crate) transitions: Vec<Transition>,
    pub(crate) refusals: Vec<Refusal>,
    pub(crate) incidents: Vec<Incident>,
    time: Duration,
    /// The reports of the last tick whose healths were new.
    statuses: Option<[Status; 4]>,
    has_new_healths: bool,
}

pub(crate) struct Transition {
    pub(crate) time: Duration,
    pub(crate) from: Mode,
    pub(crate) event: EventId,
    pub(crate) to: Mode,
}

pub(crate) struct Refusal {
    pub(crate) time: Duration,
    pub(crate) mode: Mode,
    pub(crate) event: EventId,
}

/// A decision, with the action that held after it.
pub(crate) struct Incident {
    pub(crate) time: Duration,
    pub(crate) action: Action,
    pub(crate) reason: Reason,
}

pub(crate) enum Reason {
    /// The rule brain met these reports.
    Rules([Status; 4]),
    /// The adviser said this, and it was accepted.
    Advice(Content),
    /// The adviser said this, and the rule brain's action stood.
    Overruled(Content, Fallback),
}

impl Logs {
    pub(crate) fn new() -> Self {
        Self {
            mode: Mode::Boot,
            transitions: Vec::with_capacity(ROOM),
            refusals: Vec::with_capacity(ROOM),
            incidents: Vec::with_capacity(ROOM),
            time: Duration::ZERO,
            statuses: None,
            has_new_healths: false,
        }
    }

    /// Tells the logs what the next tick's record does not: its time and its messages.
    pub(crate) fn expect_tick(&mut self, time: Duration, statuses: [&Status; 4]) {
        let healths = |statuses: [&Status; 4]| statuses.map(|status| status.health);
        self.time = time;
        self.has_new_healths = self.statuses.as_ref().is_none_or(|last| healths(last.each_ref()) != healths(statuses));
        if self.has_new_healths {
            self.statuses = Some(statuses.map(Status::clone));
        }
    }

    fn follow_transitions(&mut self, record: &Record<'_>) {
        let table = record.table;
        for taken in record.transitions() {
            let target = table.handlers[taken.handler].targets.first();
            if let Some((to, event)) = target.and_then(|&to| Mode::named(&table.states[to].name)).zip(taken.event) {
                self.transitions.push(Transition { time: self.time, from: self.mode, event, to });
                self.mode = to;
            }
        }
    }

    fn note_incident(&mut self, record: &Record<'_>, reason: Reason) {
        let (_, value, ty) = record.values().find(|(name, ..)| *name == "action").expect("`action` is public");
        let action = value.and_then(|value| Action::from_value(record.table.show(&value, ty)));
        self.incidents.push(Incident { time: self.time, action: action.expect("`Action` names every action"), reason });
    }
}

impl Sink for Logs {
    fn record(&mut self, record: &Record<'_>) -> io::Result<()> {
        let before = self.mode;
        self.follow_transitions(record);
        match (record.cause, record.outcome) {
            (Cause::Event(event, _), Outcome::Refused(_)) => {
                self.refusals.push(Refusal { time: self.time, mode: self.mode, event });
            }
            // After a reset, the same reports are news again.
            (Cause::Event(..), _) if before == Mode::SafeStop && self.mode != before => self.statuses = None,
            (Cause::Event(..), Outcome::Handled)
                if before != Mode::SafeStop && (self.has_new_healths || self.mode != before) =>
            {
                let is_unwell = |statuses: &[Status; 4]| statuses.iter().any(|status| status.health != Health::Ok);
                if let Some(statuses) = self.statuses.clone().filter(is_unwell) {
                    self.note_incident(record, Reason::Rules(statuses));
                }
            }
            (Cause::Answer(.., answer), Outcome::Handled) => {
                let said = answer.content.clone();
                let reason = match record.fallback() {
                    Some(cause) => Reason::Overruled(said, cause),
                    None => Reason::Advice(said),
                };
                self.note_incident(record, reason);
            }
            _ => {}
        }
        Ok(())
    }
}
