//! What carries out ops: commands, and the standard ops that need more than a model.

mod command;
#[cfg(feature = "store")]
pub(crate) mod notes;
mod read;
#[cfg(feature = "store")]
mod terms;

pub(crate) use command::Process;
pub use read::Root;

use std::time::Duration;

/// A shell command for an op, and how long it may take.
pub(crate) struct Binding {
    pub(crate) command: String,
    pub(crate) timeout: Duration,
}

/// A standard op on a run's notes.
#[cfg_attr(not(feature = "store"), expect(dead_code, reason = "notes need SQLite"))]
pub(crate) enum NoteOp<'a> {
    Add(&'a str),
    /// A cell's name and its value.
    EditCell(&'a str, &'a str),
    /// A query, and the most notes to give.
    Recall(&'a str, i64),
}

/// Notes that last as long as the process, once there are any.
#[derive(Default)]
pub(crate) struct ScratchNotes(#[cfg(feature = "store")] Option<rusqlite::Connection>);

#[cfg(feature = "store")]
impl NoteOp<'_> {
    /// Gives what `recall` found.
    pub(crate) fn apply(self, connection: &rusqlite::Connection) -> rusqlite::Result<String> {
        match self {
            Self::Add(text) => notes::add(connection, None, text).map(|()| String::new()),
            Self::EditCell(name, value) => notes::edit_cell(connection, name, value).map(|()| String::new()),
            Self::Recall(query, limit) => notes::recall(connection, query, limit),
        }
    }
}

impl ScratchNotes {
    #[cfg(feature = "store")]
    pub(crate) fn apply(&mut self, op: NoteOp<'_>) -> Result<String, String> {
        let found = match &self.0 {
            Some(notes) => op.apply(notes),
            None => notes::in_memory().and_then(|notes| op.apply(self.0.insert(notes))),
        };
        found.map_err(|failure| failure.to_string())
    }

    #[cfg(not(feature = "store"))]
    pub(crate) fn apply(&mut self, _: NoteOp<'_>) -> Result<String, String> {
        Err("notes need the feature `store` of `afsmc-host`".into())
    }
}
