//! Carries out statements.

use super::Step;
use crate::eval::Occurrence;
use crate::fault::Fallible;
use crate::table::Statement;
use crate::{BlockId, ExprId};
use core::ops::Range;

impl Step<'_> {
    #[inline]
    pub(super) fn execute(&mut self, block: Option<BlockId>) -> Fallible<()> {
        block.map_or(Ok(()), |block| self.execute_block(block))
    }

    fn execute_block(&mut self, block: BlockId) -> Fallible<()> {
        for statement in &self.table.blocks[block] {
            self.execute_one(statement)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn execute_one(&mut self, statement: &Statement) -> Fallible<()> {
        match statement {
            Statement::Assign(var, value) => {
                let value = self.evaluator().value(*value)?;
                self.work.undo.assign(self.state, *var, value);
            }
            Statement::Let(local, value) => self.work.frame.locals[*local] = self.evaluator().value(*value)?,
            Statement::If(branches, otherwise) => {
                for &(condition, block) in branches {
                    if self.evaluator().holds(condition)? {
                        return self.execute(Some(block));
                    }
                }
                self.execute(*otherwise)?;
            }
            Statement::Raise(event, args) => {
                let first_arg = self.work.frame.event_args.len();
                for &arg in args {
                    let value = self.evaluator().value(arg)?;
                    self.work.frame.event_args.push(value);
                }
                self.work.frame.events.push(Occurrence { event: *event, first_arg, addressee: None });
            }
            Statement::Do(op, args) => {
                let args = self.output_args(args)?;
                self.work.report.ops.push((*op, args));
            }
        }
        Ok(())
    }

    /// Works out the arguments of an op or a request, and says where the report holds them.
    pub(super) fn output_args(&mut self, args: &[ExprId]) -> Fallible<Range<usize>> {
        let first = self.work.report.args.len();
        for &arg in args {
            let value = self.evaluator().value(arg)?;
            self.work.report.args.push(value);
        }
        Ok(first..first + args.len())
    }
}
