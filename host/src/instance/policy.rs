//! Who deals with each of a machine's ops and probes. It is the same for all the runs of a scheduler.

use afsmc_compiler::standard::StandardOp;
use afsmc_runtime::{Arena, OpId, ProbeId, Table};
use std::sync::Arc;

pub(crate) struct Policy {
    pub(crate) table: Arc<Table>,
    pub(crate) handlers: Arena<OpId, OpHandler>,
    pub(crate) has_model: Arena<ProbeId, bool>,
    /// A program takes the ops that are only reported. Otherwise they are done once their records are out.
    pub(crate) hands_ops_over: bool,
    /// Runs are saved, so even an op that is only reported has to be remembered.
    pub(crate) is_durable: bool,
    /// Typed lines may come, and `expect` things of the line before.
    pub(crate) keeps_effects: bool,
    /// A run does one job at a time, so that their results come in a fixed order.
    pub(crate) is_sequential: bool,
    /// Input lines give the standard ops' replies.
    pub(crate) leaves_replies: bool,
}

/// What the host does about an op.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OpHandler {
    /// Nothing but to report it.
    Report,
    /// It runs what the op is bound to.
    Bound,
    Standard(StandardOp),
}

impl Policy {
    /// No model, nothing bound and nothing saved. Without a conversation, its turns are only reported.
    pub(crate) fn new(table: Arc<Table>, can_converse: bool) -> Self {
        let standard = |op| StandardOp::of(&table, op).filter(|op| can_converse || !op.is_turn());
        Self {
            handlers: table.ops.ids().map(|op| standard(op).map_or(OpHandler::Report, OpHandler::Standard)).collect(),
            has_model: table.probes.map(|_| false),
            hands_ops_over: false,
            is_durable: false,
            keeps_effects: false,
            is_sequential: false,
            leaves_replies: false,
            table,
        }
    }

    /// Leaves it to input lines to reply to the standard ops.
    pub(crate) fn leave_replies(&mut self) {
        self.leaves_replies = true;
        let replies =
            |handler: &&mut OpHandler| matches!(handler, OpHandler::Standard(op) if op.is_turn() || op.is_lookup());
        self.handlers.iter_mut().filter(replies).for_each(|handler| *handler = OpHandler::Report);
    }
}

impl OpHandler {
    /// Whether the conversation's model carries it out.
    pub(crate) fn is_turn(self) -> bool {
        matches!(self, Self::Standard(op) if op.is_turn())
    }

    /// Whether it is done once it has reached whoever reads the run's output.
    pub(crate) fn is_output(self) -> bool {
        self == Self::Report || matches!(self, Self::Standard(op) if op.is_speech())
    }
}
