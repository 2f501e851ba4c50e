//! What `std.afsm` declares, for those who carry it out or show it.

use afsmc_runtime::OpId;
use afsmc_runtime::table::Parts;

/// The line after which `afsmc run` only reports the standard ops that have a reply, so that later lines can give it.
pub const OPS_REPORTED: &str = r#"{"ops":"reported"}"#;

/// Whether a line is [`OPS_REPORTED`], however it is spaced.
pub fn says_ops_are_reported(line: &str) -> bool {
    line.chars().filter(|character| !character.is_whitespace()).eq(OPS_REPORTED.chars())
}

/// The event that replies to a turn which has come to a resting point.
pub const PAUSED: &str = "paused";
/// The event that replies to a turn which has ended.
pub const FINISHED: &str = "finished";
/// The event that replies to [`StandardOp::Recall`].
pub const RECALLED: &str = "recalled";
/// The event that replies to [`StandardOp::Read`].
pub const CHUNK: &str = "chunk";

/// An op that `use std` declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "`std.afsm` describes each")]
pub enum StandardOp {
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

impl StandardOp {
    /// Which of them an op is. Without `use std`, an op of such a name is the machine's own.
    pub fn of(table: &Parts, op: OpId) -> Option<Self> {
        Some(match table.ops[op].name.as_str() {
            _ if !table.uses_std => return None,
            "reflect" => Self::Reflect,
            "resume" => Self::Resume,
            "yield" => Self::Yield,
            "emit" => Self::Emit,
            "ask_user" => Self::AskUser,
            "note" => Self::Note,
            "edit_cell" => Self::EditCell,
            "recall" => Self::Recall,
            "read" => Self::Read,
            _ => return None,
        })
    }

    /// Whether the conversation's model carries it out.
    pub fn is_turn(self) -> bool {
        matches!(self, Self::Reflect | Self::Resume | Self::Yield)
    }

    /// Whether it only shows a text to the user.
    pub fn is_speech(self) -> bool {
        matches!(self, Self::Emit | Self::AskUser)
    }

    /// Whether a host replies to it without any model.
    pub fn is_lookup(self) -> bool {
        matches!(self, Self::Recall | Self::Read)
    }
}
