//! What a scheduler needs of the place where its runs outlive the process.
//!
//! Records and notes go into an open transaction as they come. A commit is made only between two inputs, after each
//! run that has moved is saved. So a journal always holds runs at rest.

use crate::error::StoreError;
use crate::instance::Instance;
use crate::model::Memory;
use crate::ops::NoteOp;
use crate::sink::StoredStep;
use afsmc_runtime::{OpNumber, Record};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::path::Path;

pub(crate) type Result<T, E = StoreError> = std::result::Result<T, E>;

/// The name of the part that holds the scheduler's time.
pub(crate) const CLOCK: &str = "clock";
/// The name of the part that marks a journal of many runs, and counts the records that belong to none of them.
pub(crate) const KEYLESS: &str = "keyless";

/// Names a run within its journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RunId(pub(crate) i64);

impl RunId {
    /// The run without a key. Parts that belong to no run are kept under it too.
    pub(crate) const LONE: Self = Self(0);
}

/// What set a step off. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Prompt {
    /// The step before it, or a timer.
    Machine = 0,
    /// Something from outside, which a replay must give again.
    Input = 1,
}

/// Proof that an input has been applied. Part of the store's format.
#[cfg(feature = "store")]
#[derive(Clone, Serialize, serde::Deserialize)]
pub(crate) struct Receipt {
    /// Of the input's text.
    pub(crate) hash: u64,
    pub(crate) line: u64,
    /// The first step of those that its sender is told of.
    pub(crate) first_step: u64,
    /// Why it was invalid.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) flaw: Option<String>,
    /// Where they end, once that is known. It is the journal's to fill in.
    pub(crate) last_seq: Option<i64>,
}

pub(crate) trait Journal: Send {
    /// A stored run, with its ops parked.
    fn load(&mut self, run: RunId) -> Result<Option<Instance>>;

    fn load_key(&mut self, key: &str) -> Result<Option<(RunId, Instance)>>;

    /// A run has left memory.
    fn release(&mut self, run: RunId);

    /// Makes ready for many runs, and gives the highest id that is in use. `in_bulk`, a commit may now and then take long.
    fn open_for_keys(&self, in_bulk: bool) -> Result<RunId>;

    /// The runs that have something to do before any input or timer, and if asked those with open questions.
    fn unfinished_runs(&self, with_questions: bool) -> Result<Vec<RunId>>;

    /// The runs' next deadlines after this one, in order.
    fn deadlines(&self, after: (i64, RunId), count: usize) -> Result<Vec<(i64, RunId)>>;

    /// The names that the user gives up.
    fn forgets(&self) -> &[String];

    fn append(&mut self, run: RunId, record: &Record<'_>, prompt: Prompt) -> Result<()>;

    fn append_keyless(&mut self, record: &StoredStep, micros: i64) -> Result<()>;

    /// Whether anything has been written since the last commit that is worth a sync.
    fn has_steps(&self) -> bool;

    /// Writes what has changed in a run.
    fn save(&mut self, run: RunId, instance: &Instance) -> Result<()>;

    /// Strikes an op off with the next commit.
    fn finish_op(&mut self, run: RunId, op: OpNumber);

    /// Sets or removes one of a run's named parts with the next commit.
    fn put_json(&mut self, run: RunId, name: String, json: Option<String>);

    /// A run's committed parts whose names begin so, the last written last.
    fn parts_json(&self, run: RunId, prefix: &str) -> Result<Vec<(String, String)>>;

    /// Makes everything so far safe on disk, with one sync. Without a step in it, it only outlasts the process.
    fn commit(&mut self) -> Result<()>;

    /// Gives up all since the last commit.
    #[cfg(feature = "store")]
    fn roll_back(&mut self) -> Result<()>;

    /// Removes a run with its texts, and commits.
    #[cfg(feature = "store")]
    fn erase(&mut self, run: RunId) -> Result<()>;

    /// What became of the input that a client sent to a run under this token, with its records so far.
    #[cfg(feature = "store")]
    fn receipt(&self, run: RunId, token: &str) -> Result<Option<(Receipt, Vec<String>)>>;

    /// Writes that within the transaction of the input's step.
    #[cfg(feature = "store")]
    fn set_receipt(&mut self, run: RunId, token: &str, receipt: &Receipt, is_settled: bool) -> Result<()>;

    /// Gives what `recall` found.
    fn use_notes(&mut self, run: RunId, op: NoteOp<'_>) -> Result<String>;

    fn remember(&mut self, run: RunId, memory: &Memory) -> Result<()>;

    fn conversation(&self, run: RunId) -> Result<Vec<Memory>>;

    /// Its file, with links resolved.
    fn real_path(&self) -> &Path;
}

impl dyn Journal {
    pub(crate) fn put(&mut self, run: RunId, name: impl Into<String>, part: &impl Serialize) {
        self.put_json(run, name.into(), serde_json::to_string(part).ok());
    }

    pub(crate) fn parts<T: DeserializeOwned>(&self, run: RunId, prefix: &str) -> Result<Vec<(String, T)>> {
        let damaged =
            |flaw: serde_json::Error| StoreError::Unusable { path: self.real_path().into(), source: flaw.into() };
        let parse = |(name, json): (String, String)| Ok((name, serde_json::from_str(&json).map_err(damaged)?));
        self.parts_json(run, prefix)?.into_iter().map(parse).collect()
    }

    pub(crate) fn part<T: DeserializeOwned>(&self, run: RunId, name: &str) -> Result<Option<T>> {
        Ok(self.parts(run, name)?.pop().map(|(_, part)| part))
    }

    /// Whether the file is the journal or one of SQLite's beside it. Closing such a file would drop SQLite's locks.
    pub(crate) fn owns(&self, real_path: &Path) -> bool {
        let suffix =
            real_path.as_os_str().as_encoded_bytes().strip_prefix(self.real_path().as_os_str().as_encoded_bytes());
        matches!(suffix, Some(b"" | b"-wal" | b"-shm"))
    }
}
