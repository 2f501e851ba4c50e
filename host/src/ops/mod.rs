//! The standard ops: what is to be done for each, and the two that need more than a model.

pub(crate) mod notes;
mod read;
mod terms;

pub use read::Root;

use afsmc_runtime::{Arena, OpId, Table};

/// What the host does about an op.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Duty {
    /// Nothing but to report it.
    Report,
    /// It runs a command.
    Command,
    Reflect,
    Resume,
    Yield,
    Emit,
    AskUser,
    Note,
    EditCell,
    Recall,
    Read,
}

impl Duty {
    /// The duty for each of a machine's ops. Without a conversation, its turns are only reported.
    pub(crate) fn all_of(table: &Table, can_converse: bool) -> Arena<OpId, Self> {
        table.ops.map(|op| match op.name.as_str() {
            _ if !table.uses_std => Self::Report,
            "reflect" if can_converse => Self::Reflect,
            "resume" if can_converse => Self::Resume,
            "yield" if can_converse => Self::Yield,
            "emit" => Self::Emit,
            "ask_user" => Self::AskUser,
            "note" => Self::Note,
            "edit_cell" => Self::EditCell,
            "recall" => Self::Recall,
            "read" => Self::Read,
            _ => Self::Report,
        })
    }

    /// Whether the conversation's model carries it out.
    pub(crate) fn is_turn(self) -> bool {
        matches!(self, Self::Reflect | Self::Resume | Self::Yield)
    }

    /// Whether it is done once it has reached whoever reads the run's output.
    pub(crate) fn is_output(self) -> bool {
        matches!(self, Self::Report | Self::Emit | Self::AskUser)
    }
}
