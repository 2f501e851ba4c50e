//! Carries out statements.

use super::{Step, Stepper, append};
use crate::context::Occurrence;
use crate::effort::{GLANCE, ITEM};
use crate::fault::Fallible;
use crate::limits::{MAX_CONTEXT_BYTES, SMALL_BYTES};
use crate::table::Statement;
use crate::{BlockId, ExprId, FaultKind, Id, Value, VarId};
use core::ops::Range;

impl Step<'_> {
    #[inline(always)]
    pub(super) fn execute(&mut self, block: Option<BlockId>) -> Fallible<()> {
        let Some(block) = block else { return Ok(()) };
        self.work.context.effort.spend(self.table.blocks[block].len() * GLANCE)?;
        for statement in &self.table.blocks[block] {
            match *statement {
                Statement::Assign(var, value) => self.assign(var, value)?,
                _ => self.execute_one(statement)?,
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn assign(&mut self, var: VarId, value: ExprId) -> Fallible<()> {
        let Some(number) = self.whole(value) else { return self.assign_in_full(var, value) };
        self.work.undo.assign_whole(self.state, var, number);
        Ok(())
    }

    #[inline(never)]
    fn assign_in_full(&mut self, var: VarId, value: ExprId) -> Fallible<()> {
        let is_large = |step: &Self| step.state.vars[var].size() > SMALL_BYTES;
        let is_text = matches!(self.state.vars[var], Value::Text(_));
        if is_text && is_large(self) && !self.seam.is_open() && append::extends(self.table, var, value) {
            self.append(var, value)?;
        } else {
            match self.evaluator().value_in_full(value)? {
                Value::Whole(number) => self.work.undo.assign_whole(self.state, var, number),
                value => self.work.undo.assign(self.state, var, value),
            }
        }
        if is_large(self) && self.state.vars.iter().map(Value::size).sum::<usize>() > MAX_CONTEXT_BYTES {
            return Err(FaultKind::ContextTooLarge.into());
        }
        Ok(())
    }

    fn execute_one(&mut self, statement: &Statement) -> Fallible<()> {
        match statement {
            Statement::Assign(var, value) => self.assign(*var, *value)?,
            Statement::Let(local, value) => self.work.context.locals[*local] = self.evaluator().value(*value)?,
            Statement::If(branches, otherwise) => {
                let mut chosen = *otherwise;
                for &(condition, block) in branches {
                    if self.holds(condition)? {
                        chosen = Some(block);
                        break;
                    }
                }
                self.execute(chosen)?;
                if self.seam.is_merging() {
                    self.join_paths(statement)?;
                }
            }
            Statement::Raise(event, args) => {
                self.work.context.effort.spend((2 + args.len()) * ITEM)?;
                let first_arg = self.work.context.event_args.len();
                for &arg in args {
                    let value = self.evaluator().value(arg)?;
                    self.work.context.event_args.push(value);
                }
                self.work.context.events.push(Occurrence { event: *event, first_arg, addressee: None });
            }
            Statement::Do(op, args) => {
                let args = self.output_args(args)?;
                self.work.report.outbox.ops.push((*op, args));
            }
        }
        Ok(())
    }

    #[cold]
    fn join_paths(&mut self, statement: &Statement) -> Fallible<()> {
        let Stepper { report, context, .. } = &*self.work;
        let taken = report.transitions.iter().map(|taken| taken.handler.index());
        let events = context.events.iter().flat_map(|came| [came.event.index(), came.addressee.map_or(0, Id::index)]);
        let lengths = [report.transitions.len(), report.entered.len(), context.events.len(), report.outbox.ops.len()];
        let mut control =
            (lengths.into_iter().chain([core::ptr::from_ref(statement).addr()]).chain(taken).chain(events))
                .chain(report.entered.iter().map(|state| state.index()))
                .chain(report.outbox.ops.iter().map(|(op, _)| op.index()));
        let deadlines = self.state.timers.iter().map(|timer| &timer.deadline);
        let held =
            self.state.vars.iter().chain(context.locals.iter()).chain(&context.event_args).chain(&report.outbox.args);
        self.seam.unknowns()?.join_paths(&mut control, &mut held.chain(deadlines));
        Ok(())
    }

    /// Works out the arguments of an op or a request, and says where the report holds them.
    pub(super) fn output_args(&mut self, args: &[ExprId]) -> Fallible<Range<usize>> {
        self.work.context.effort.spend((2 + args.len()) * ITEM)?;
        let first = self.work.report.outbox.args.len();
        for &arg in args {
            let value = self.evaluator().value(arg)?;
            self.work.context.effort.spend(value.size())?;
            self.work.report.outbox.args.push(value);
        }
        Ok(first..first + args.len())
    }
}
