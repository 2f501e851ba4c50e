//! Picks the handlers that take an event, a chance for `always`, or an answer.

use super::{Fallback, Reply, Step, Stepper, Verdict};
use crate::fault::Fallible;
use crate::ids::first_not;
use crate::table::{Listeners, StateIndex, Trigger};
use crate::{EventId, FaultKind, HandlerId, Id, StateId, Table, Test};
use alloc::vec::Vec;

/// A handler that is about to run.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pick {
    pub(super) handler: HandlerId,
    /// The position among the active states of its source, or of a state inside that.
    pub(super) position: usize,
}

impl Step<'_> {
    /// Lets each active leaf pick, and says whether any handler was there to try.
    pub(super) fn pick_for_leaves(&mut self, event: EventId, picked: &mut Vec<Pick>) -> Fallible<bool> {
        let states = &self.table.index.states;
        let Listeners { start, end } = self.table.index.listeners[event];
        let (mut next, mut had_handler) = (self.state.position_from(start), false);
        self.work.searched.clear();
        while let Some(&leaf) = self.state.active.get(next).filter(|state| state.index() < end) {
            next += 1;
            if !states[leaf].children.is_empty() {
                continue;
            }
            // An ancestor that an earlier leaf has searched would only give the same handler again.
            while self.work.searched.pop_if(|searched| states[*searched].end <= leaf.index()).is_some() {}
            let known = self.work.searched.len();
            let outermost = self.work.searched.last().map_or(start, |searched| searched.index() + 1);
            let handler = self.pick_upwards(leaf, outermost, event, |work, state| {
                had_handler = true;
                if state != leaf {
                    work.searched.insert(known, state);
                }
            })?;
            if let Some(handler) = handler.filter(|&handler| picked.is_empty() || prevails(self.table, handler, picked))
            {
                picked.push(Pick { handler, position: next - 1 });
            }
        }
        Ok(had_handler)
    }

    /// The first handler whose guard holds, in a state or its nearest ancestor, up to the id `outermost`.
    /// `tried` hears of each state that has handlers for the event.
    #[inline(always)]
    pub(super) fn pick_upwards(
        &mut self,
        innermost: StateId,
        outermost: usize,
        event: EventId,
        mut tried: impl FnMut(&mut Stepper, StateId),
    ) -> Fallible<Option<HandlerId>> {
        let (states, mut next) = (&self.table.index.states, Some(innermost));
        while let Some(id) = next.filter(|id| id.index() >= outermost) {
            let StateIndex { on, parent, .. } = &states[id];
            let first = first_not(on, |&(other, _)| other < event);
            let mut place = first;
            while let Some(&(_, handler)) = on.get(place).filter(|&&(other, _)| other == event) {
                if place == first {
                    tried(self.work, id);
                }
                if self.guard_holds(handler)? {
                    return Ok(Some(handler));
                }
                place += 1;
            }
            next = *parent;
        }
        Ok(None)
    }

    /// Picks the first arm that fits.
    #[inline(never)]
    pub(super) fn pick_arm(&mut self, asker: StateId, reply: &Reply) -> Fallible<HandlerId> {
        let table = self.table;
        self.work.context.reading = Some((reply.confidence.clone(), reply.entropy.clone()));
        let (mut was_below, mut was_vetoed) = (false, false);
        for &arm in &table.index.states[asker].arms {
            let fits = match (&table.handlers[arm].trigger, &reply.verdict) {
                (Trigger::Choice(choice, threshold), Verdict::Choice(winner)) if choice == winner => {
                    let below = self.seam.test(Test::Less, &reply.confidence, &(*threshold).into())?;
                    was_below |= below;
                    !below
                }
                (Trigger::Value(local, threshold), Verdict::Value(value)) => {
                    self.work.context.locals[*local] = value.clone();
                    let below = self.seam.test(Test::Less, &reply.confidence, &(*threshold).into())?;
                    was_below |= below;
                    !below
                }
                (Trigger::Entropy(limit), Verdict::Choice(_)) => {
                    self.seam.test(Test::Less, &(*limit).into(), &reply.entropy)?
                }
                (Trigger::Text(local), Verdict::Text(text)) => {
                    self.work.context.locals[*local] = text.clone();
                    true
                }
                (Trigger::Else, verdict) => {
                    self.work.report.fallback = Some(match verdict {
                        Verdict::Unusable(cause) => *cause,
                        _ if was_below && !was_vetoed => Fallback::Unsure,
                        _ => Fallback::Disallowed,
                    });
                    true
                }
                _ => false,
            };
            if fits && self.guard_holds(arm)? {
                return Ok(arm);
            }
            was_vetoed |= fits && matches!(table.handlers[arm].trigger, Trigger::Choice(..) | Trigger::Value(..));
        }
        Err(FaultKind::Malformed.into())
    }

    #[inline(always)]
    pub(super) fn guard_holds(&mut self, handler: HandlerId) -> Fallible<bool> {
        let Some(guard) = self.table.index.routes[handler].guard else { return Ok(true) };
        self.holds(guard)
    }
}

/// Of two handlers that would leave the same state, the one inside the other's state wins, else the earlier.
/// An earlier one that loses is dropped.
fn prevails(table: &Table, handler: HandlerId, picked: &mut Vec<Pick>) -> bool {
    let Some(span) = table.index.routes[handler].span else { return true };
    // The picked spans are disjoint and in order, so only the last few can overlap this one.
    let mut rivals = picked
        .iter()
        .enumerate()
        .rev()
        .filter_map(|(place, rival)| Some((place, rival.handler, table.index.routes[rival.handler].span?)))
        .take_while(|&(_, _, other)| span.overlaps(other));
    let Some((place, rival, _)) = rivals.next() else { return true };
    let (source, rival_source) = (table.handlers[handler].source, table.handlers[rival].source);
    let wins = rivals.next().is_none() && rival_source != source && table.contains(rival_source, source);
    if wins {
        picked.remove(place);
    }
    wins
}
