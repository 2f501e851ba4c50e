//! Tells early that a step will never settle, because it has come back to where it was.

use super::Step;
use crate::fault::Fallible;
use crate::{FaultKind, StateId, Value};
use alloc::vec::Vec;

/// A step with fewer transitions is not looked at.
pub(super) const LEAST_TRANSITIONS: usize = 32;

/// All that decides how a step goes on. It is kept at each power of two, as in Brent's method.
pub(super) struct Checkpoint {
    transitions: usize,
    active: Vec<StateId>,
    history: Vec<Vec<StateId>>,
    vars: Vec<Value>,
    waiting: Vec<(crate::EventId, Option<StateId>, Vec<Value>)>,
}

impl Step<'_> {
    #[cold]
    pub(super) fn refuse_to_repeat(&self, next_event: usize, checkpoint: &mut Option<Checkpoint>) -> Fallible<()> {
        let (state, context, taken) = (&*self.state, &self.work.context, &self.work.report.transitions);
        let waiting = || {
            context.events[next_event..].iter().map(|came| {
                let args =
                    &context.event_args[came.first_arg..][..self.table.events[came.event].signature.fields.len()];
                (came.event, came.addressee, args)
            })
        };
        // Texts and lists may be long, so they count as the same only if they have not been touched.
        let is_same = |(one, other): (&Value, &Value)| match (one, other) {
            (Value::Text(one), Value::Text(other)) => alloc::sync::Arc::ptr_eq(one, other),
            (Value::List(one), Value::List(other)) => alloc::sync::Arc::ptr_eq(one, other),
            _ => one == other,
        };
        match (&*checkpoint, taken.last()) {
            (Some(known), Some(last))
                if taken.len() > known.transitions
                    && known.vars.iter().zip(state.vars.iter()).all(is_same)
                    && (&known.active, &known.history) == (&state.active, &state.history)
                    && known.waiting.len() == waiting().len()
                    && known
                        .waiting
                        .iter()
                        .map(|(event, addressee, args)| (*event, *addressee, &args[..]))
                        .eq(waiting()) =>
            {
                return Err(FaultKind::Endless(last.handler).into());
            }
            (Some(known), _) if taken.len() < 2 * known.transitions => {}
            _ => {
                *checkpoint = Some(Checkpoint {
                    transitions: taken.len(),
                    active: state.active.clone(),
                    history: state.history.clone(),
                    vars: state.vars.to_vec(),
                    waiting: waiting().map(|(event, addressee, args)| (event, addressee, args.into())).collect(),
                });
            }
        }
        Ok(())
    }
}
