//! The ways in which a store can fail.

use miette::Diagnostic;
use std::path::PathBuf;

/// Why a store cannot be opened, read or written. In every case it keeps what it held.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum StoreError {
    /// The file could not be opened or made.
    #[error("cannot open the store `{}`", path.display())]
    #[diagnostic(help("check the path, and that you may write the file and its folder"))]
    Open {
        /// The file.
        path: PathBuf,
        /// Why.
        source: std::io::Error,
    },
    /// The file is something else.
    #[error("`{}` is not an afsmc store", .0.display())]
    #[diagnostic(help("it has been left as it is; `run --store` makes a store at a path that is free"))]
    NotAStore(PathBuf),
    /// A later release wrote it.
    #[error("the store `{}` has the newer format version {version}", path.display())]
    #[diagnostic(help("this release reads up to version {known}; use the one that wrote it"))]
    Newer {
        /// The file.
        path: PathBuf,
        /// Its format version.
        version: i32,
        /// The latest that this release knows.
        known: i32,
    },
    /// Another run is writing it.
    #[error("the store `{}` is in use by another run", .0.display())]
    #[diagnostic(help("end that run first; `afsmc log` can read the store meanwhile"))]
    InUse(PathBuf),
    /// The file has, or had, another name, under which SQLite keeps its latest steps.
    #[error("the store `{}` may be in use under another name{}", path.display(), other.as_ref().map(|other| format!(", `{}`", other.display())).unwrap_or_default())]
    #[diagnostic(help(
        "a store's latest steps are in a file beside it that ends in `-wal`. Use the name that it was written under, \
         move the two together, or make a copy in place of a hard link"
    ))]
    OtherName {
        /// The file.
        path: PathBuf,
        /// The name that it was last written under.
        other: Option<PathBuf>,
    },
    /// It holds a lone run where many are meant, or the other way round.
    #[error("the store `{}` holds {}", path.display(), if *has_keys { "many runs, by key" } else { "a lone run, which has no key" })]
    #[diagnostic(help("{}", if *has_keys { "give `--key`, or use another store" } else { "runs by key need a store of their own" }))]
    OtherKind {
        /// The file.
        path: PathBuf,
        /// What it holds.
        has_keys: bool,
    },
    /// Runs have been erased, but a reader kept their texts from leaving the store's log.
    #[error("the runs are erased, but a reader keeps `{}-wal` from being emptied of their texts", .0.display())]
    #[diagnostic(help("end that reader; the next run on the store then empties it"))]
    Lingering(PathBuf),
    /// It has no run of a key.
    #[error("the store `{}` has no run with the key `{key}`", path.display())]
    #[diagnostic(help("`afsmc runs` lists those that it has"))]
    UnknownKey {
        /// The file.
        path: PathBuf,
        /// The key.
        key: String,
    },
    /// The stored run cannot go on in this machine.
    #[error("the run in `{}` does not fit this machine:\n- {}", path.display(), flaws.join("\n- "))]
    #[diagnostic(help(
        "the store is untouched. Undo the edit, mend it, or start a new store. `renamed OLD -> NEW` in the source keeps what has a new name, and `--forget NAME` gives up what is stored \
         for a var, a param, a history, a state's timers, a deferred event or an unfinished op"
    ))]
    Misfit {
        /// The file.
        path: PathBuf,
        /// Each thing that does not fit.
        flaws: Vec<String>,
    },
    /// The disk took no more.
    #[error("cannot write the store `{}`: the disk is full, or failing", path.display())]
    #[diagnostic(help("every step that was printed is stored; make room, and run it again to go on"))]
    Full {
        /// The file.
        path: PathBuf,
        /// What SQLite says.
        source: Box<dyn std::error::Error + Send + Sync>,
    },
    /// It does not hold what a store must, or SQLite failed in another way.
    #[error("cannot use the store `{}`", path.display())]
    #[diagnostic(help("check that you may write it and its folder; if it is damaged, go back to a copy"))]
    Unusable {
        /// The file.
        path: PathBuf,
        /// Why.
        source: Box<dyn std::error::Error + Send + Sync>,
    },
    /// A session was given a store that had been opened for another machine.
    #[error("the store was opened for another machine")]
    #[diagnostic(help("give `Store::open` and the session the same definition"))]
    OtherMachine,
    /// A session was used after its store had failed.
    #[error("the session's store has failed")]
    #[diagnostic(help("open the store again, to go on from its last step"))]
    Lost,
}
