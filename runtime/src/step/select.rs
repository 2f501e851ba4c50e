//! Picks the handlers that take an event, a chance for `always`, or an answer.

use super::{Fallback, Reply, Step, Verdict};
use crate::eval::Occurrence;
use crate::fault::Fallible;
use crate::table::Trigger;
use crate::{FaultKind, HandlerId, StateId, Test};

impl Step<'_> {
    /// Picks for an event, and says whether any handler was there to try.
    pub(super) fn pick_for_event(&mut self, occurrence: Occurrence) -> Fallible<bool> {
        let table = self.table;
        let mut had_handler = false;
        self.pick(|state| {
            let on = &table.index.states[state].on;
            let hears = occurrence.addressee.is_none_or(|addressee| addressee == state);
            let first = if hears { on.partition_point(|&(event, _)| event < occurrence.event) } else { on.len() };
            had_handler |= on.get(first).is_some_and(|&(event, _)| event == occurrence.event);
            on[first..].iter().take_while(move |&&(event, _)| event == occurrence.event).map(|&(_, handler)| handler)
        })?;
        Ok(had_handler)
    }

    /// Picks the `always` handlers that hold, and says whether there are any.
    pub(super) fn pick_always(&mut self) -> Fallible<bool> {
        let table = self.table;
        self.pick(|state| table.index.states[state].always.iter().copied())?;
        Ok(!self.work.picked.is_empty())
    }

    /// Lets each active leaf pick the first candidate whose guard holds, in itself or its nearest ancestor.
    fn pick<Candidates: Iterator<Item = HandlerId>>(
        &mut self,
        mut candidates: impl FnMut(StateId) -> Candidates,
    ) -> Fallible<()> {
        let table = self.table;
        self.work.picked.clear();
        self.work.searched.clear();
        'leaves: for position in 0..self.state.active.len() {
            let leaf = self.state.active[position];
            if !table.children(leaf).is_empty() {
                continue;
            }
            // An ancestor that an earlier leaf has searched would only give the same handler again.
            while self.work.searched.pop_if(|searched| !table.contains(*searched, leaf)).is_some() {}
            let (known, stop) = (self.work.searched.len(), self.work.searched.last().copied());
            for state in table.lineage(leaf).take_while(|&state| Some(state) != stop) {
                if position + 1 < self.state.active.len() {
                    self.work.searched.insert(known, state);
                }
                for handler in candidates(state) {
                    if self.guard_holds(handler)? {
                        self.admit(handler);
                        continue 'leaves;
                    }
                }
            }
        }
        Ok(())
    }

    /// Of two handlers that would leave the same state, the one inside the other's state wins, else the earlier.
    fn admit(&mut self, handler: HandlerId) {
        let (table, picked) = (self.table, &mut self.work.picked);
        if let Some(span) = table.index.spans[handler] {
            let source = table.handlers[handler].source;
            // The picked spans are disjoint and in order, so only the last few can overlap this one.
            let mut rivals = picked
                .iter()
                .enumerate()
                .rev()
                .filter_map(|(position, &rival)| Some((position, rival, table.index.spans[rival]?)))
                .take_while(|&(_, _, other)| span.overlaps(other));
            if let Some((position, rival, _)) = rivals.next() {
                let rival_source = table.handlers[rival].source;
                if rivals.next().is_some() || rival_source == source || !table.contains(rival_source, source) {
                    return;
                }
                picked.remove(position);
            }
        }
        picked.push(handler);
    }

    pub(super) fn pick_only(&mut self, handler: HandlerId) {
        self.work.picked.clear();
        self.work.picked.push(handler);
    }

    /// Picks the first arm that fits.
    pub(super) fn pick_arm(&mut self, asker: StateId, reply: &Reply) -> Fallible<()> {
        let table = self.table;
        self.work.frame.reading = Some((reply.confidence.clone(), reply.entropy.clone()));
        let (mut was_below, mut was_vetoed) = (false, false);
        for &arm in &table.index.states[asker].arms {
            let fits = match (&table.handlers[arm].trigger, &reply.verdict) {
                (Trigger::Choice(choice, threshold), Verdict::Choice(winner)) if choice == winner => {
                    let below = self.seam.test(Test::Less, &reply.confidence, &(*threshold).into())?;
                    was_below |= below;
                    !below
                }
                (Trigger::Entropy(limit), Verdict::Choice(_)) => {
                    self.seam.test(Test::Less, &(*limit).into(), &reply.entropy)?
                }
                (Trigger::Text(local), Verdict::Text(text)) => {
                    self.work.frame.locals[*local] = text.clone();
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
                self.pick_only(arm);
                return Ok(());
            }
            was_vetoed |= fits && matches!(table.handlers[arm].trigger, Trigger::Choice(..));
        }
        Err(FaultKind::Malformed.into())
    }

    #[inline]
    pub(super) fn guard_holds(&mut self, handler: HandlerId) -> Fallible<bool> {
        self.table.handlers[handler].guard.map_or(Ok(true), |guard| self.evaluator().holds(guard))
    }
}
