//! A `call`: its tries, the timers between them, and its reply.

use super::{Fallback, Reply, Step, Verdict};
use crate::fault::Fallible;
use crate::table::{Call, Trigger};
use crate::{FaultKind, HandlerId, OpenRequest, StateId, Value};

const TIMED_OUT: &str = "there was no reply in time";
const NO_ARM_FITS: &str = "no `ok` arm fits the reply";
const FAULTED: &str = "the reply led to a fault";

impl Step<'_> {
    /// Sends the first try, unless the guard fails. Says whether the call is open.
    pub(super) fn open_call(&mut self, request: OpenRequest, call: &Call) -> Fallible<bool> {
        if !self.guard_holds(call.send)? {
            self.close_call(request.state, call);
            return Ok(false);
        }
        let position = self.work.report.outbox.ops.len();
        self.execute(self.table.handlers[call.send].block)?;
        self.work.report.tries.push((position, request));
        Ok(true)
    }

    /// Whether this is the failure of a try that has timed out or failed already.
    pub(super) fn is_late(&self, call: &Call, reply: &Reply) -> bool {
        matches!(reply.verdict, Verdict::Failed(_))
            && self.state.timers.iter().any(|timer| Some(timer.handler) == call.pause())
    }

    #[inline(never)]
    pub(super) fn take_reply(&mut self, caller: StateId, call: &Call, verdict: &Verdict) -> Fallible<()> {
        match verdict {
            Verdict::Value(value) => self.take_arm(caller, call, Ok(value)),
            Verdict::Failed(reason) => self.fail_try(caller, call, reason.clone()).map(drop),
            _ => self.take_arm(caller, call, Err(FAULTED.into())),
        }
    }

    /// Takes a timer that has fired, if it is a call's, and says whether it is.
    pub(super) fn take_call_timer(&mut self, timer: HandlerId) -> Fallible<bool> {
        let caller = self.table.handlers[timer].source;
        let Some(call) = &self.table.states[caller].call else { return Ok(false) };
        if timer == call.timeout {
            if self.fail_try(caller, call, TIMED_OUT.into())? {
                self.take_handler(timer, None)?;
            }
        } else if Some(timer) == call.pause() {
            let request = self.state.requests.iter().find(|open| open.state == caller).ok_or(FaultKind::Malformed)?;
            self.work.report.tries.push((self.work.report.outbox.ops.len(), *request));
            self.take_handler(timer, None)?;
            self.arm(call.timeout)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Pauses before the next try, or takes `else` after the last. Says whether there is a next.
    fn fail_try(&mut self, caller: StateId, call: &Call, reason: Value) -> Fallible<bool> {
        self.work.report.failure = Some(reason.clone());
        if let Some(pause) = call.pause()
            && self.guard_holds(pause)?
        {
            self.state.timers.retain(|timer| timer.handler != call.timeout);
            return self.arm(pause).map(|()| true);
        }
        self.take_arm(caller, call, Err(reason)).map(|()| false)
    }

    /// Ends the call, with the first `ok` arm that fits its value or with `else`.
    fn take_arm(&mut self, caller: StateId, call: &Call, result: Result<&Value, Value>) -> Fallible<()> {
        self.close_call(caller, call);
        for &arm in &self.table.index.states[caller].arms {
            match (&self.table.handlers[arm].trigger, &result) {
                (Trigger::Ok(None), Ok(_)) => {}
                (&Trigger::Ok(Some(local)), &Ok(value)) => self.work.context.locals[local] = value.clone(),
                (&Trigger::Failed(local), _) => {
                    self.work.report.fallback =
                        Some(if result.is_ok() { Fallback::Disallowed } else { Fallback::Error });
                    self.work.context.locals[local] = result.clone().err().unwrap_or_else(|| NO_ARM_FITS.into());
                }
                _ => continue,
            }
            if self.guard_holds(arm)? {
                return self.take_handler(arm, None);
            }
        }
        Err(FaultKind::Malformed.into())
    }

    fn close_call(&mut self, caller: StateId, call: &Call) {
        self.state.requests.retain(|open| open.state != caller);
        self.state.timers.retain(|timer| call.handlers().all(|own| own != timer.handler));
        self.forget_tries(call);
    }

    /// Lets go of what was kept for further tries.
    pub(super) fn forget_tries(&mut self, call: &Call) {
        for &var in call.vars() {
            self.work.undo.assign(self.state, var, self.table.vars[var].initial.clone());
        }
    }
}
