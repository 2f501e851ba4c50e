//! Whether time alone can make room in a full backlog.

use super::Instance;
use super::policy::Policy;
use afsmc_runtime::duration::SECOND;
use afsmc_runtime::{Input, Seam, StateId, Stepper};

/// How many timers are tried.
const MOST_TIMERS: usize = 100_000;

/// The last answer, which holds in the same states until a time.
#[derive(Default)]
pub(crate) struct Lookahead {
    active: Vec<StateId>,
    until: i64,
    makes_room: bool,
}

impl Lookahead {
    /// Whether the timers, if nothing else came, would free a deferred input or set a handler or a model to work.
    pub(crate) fn makes_room(&mut self, policy: &Policy, Instance { machine, .. }: &Instance) -> bool {
        if machine.next_deadline().is_none() {
            return false;
        }
        if self.active == machine.state().active && machine.now() < self.until {
            return self.makes_room;
        }
        let (table, mut state) = (&*policy.table, machine.state().clone());
        let waiting = machine.deferred_by_event().filter(|(_, queue)| !queue.is_empty());
        let (waiting, mut stepper) = (Vec::from_iter(waiting.map(|(event, _)| event)), Stepper::new(table));
        let mut makes_room = false;
        for _ in 0..MOST_TIMERS {
            let Some(deadline) = state.next_deadline(Seam::default()).filter(|_| !makes_room) else { break };
            state.now = deadline.clone();
            // What follows a fault is up to `error`, and nothing is lost by waiting for that.
            let has_failed = stepper.step(table, &mut state, Input::Timer, Seam::default()).is_failure();
            let is_free = |&event| !state.defers(table, event);
            let mut asked = stepper.report().requests().filter_map(|(open, _)| table.probe_of(open.state));
            makes_room = has_failed
                || waiting.iter().any(is_free)
                || stepper.report().ops().any(|(op, _)| !policy.handlers[op].is_output())
                || asked.any(|probe| policy.has_model[probe]);
        }
        let until = state.now.as_whole().filter(|_| makes_room).unwrap_or(machine.now().saturating_add(SECOND));
        *self = Self { active: machine.state().active.clone(), until, makes_room };
        makes_room
    }
}
