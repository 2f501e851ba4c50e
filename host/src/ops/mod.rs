//! What carries out ops: commands, servers, programs, and the standard ops that need more than a model.

mod binding;
mod command;
mod executor;
#[cfg(feature = "store")]
pub(crate) mod notes;
mod read;
mod shells;
#[cfg(feature = "store")]
mod terms;
#[cfg(feature = "webhooks")]
mod webhook;

pub(crate) use binding::{Binding, Bindings};
pub(crate) use command::Process;
pub use executor::{Cancel, Completion, OpExecutor, OpRequest};
pub use read::Root;
pub(crate) use shells::Shells;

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
    pub(crate) fn apply(self, connection: &rusqlite::Connection, run: i64) -> rusqlite::Result<String> {
        match self {
            Self::Add(text) => notes::add(connection, run, None, text).map(|()| String::new()),
            Self::EditCell(name, value) => notes::edit_cell(connection, run, name, value).map(|()| String::new()),
            Self::Recall(query, limit) => notes::recall(connection, run, query, limit),
        }
    }
}

impl ScratchNotes {
    #[cfg(feature = "store")]
    pub(crate) fn apply(&mut self, run: i64, op: NoteOp<'_>) -> Result<String, String> {
        let found = match &self.0 {
            Some(notes) => op.apply(notes, run),
            None => notes::in_memory().and_then(|notes| op.apply(self.0.insert(notes), run)),
        };
        found.map_err(|failure| failure.to_string())
    }

    #[cfg(not(feature = "store"))]
    pub(crate) fn apply(&mut self, _: i64, _: NoteOp<'_>) -> Result<String, String> {
        Err("notes need the feature `store` of `afsmc-host`".into())
    }
}
