//! The ways in which a call can fail.

mod store;

pub use store::StoreError;

use crate::findings::Findings;
use afsmc_engine_base::EngineError;
use afsmc_runtime::NameError;
use afsmc_runtime::table::TableError;
use miette::Diagnostic;
use std::io;
use std::path::PathBuf;

/// A failure of a source, an input, a file, a stream or a model.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum HostError {
    /// The machine's source has errors.
    #[error("{0}")]
    Mistakes(Findings),
    /// An input was invalid or led to a fault, so that nothing of that step was kept; or an op failed unheard.
    #[error("{outcome}: {reason}")]
    Step {
        /// `invalid`, `fault` or `error`.
        outcome: &'static str,
        /// Why.
        reason: String,
    },
    /// A value, a field or a state could not be read.
    #[error(transparent)]
    Name(#[from] NameError),
    /// A file could not be read.
    #[error("cannot read `{}`", path.display())]
    #[diagnostic(help("check the path, and that you may read the file"))]
    Read {
        /// The file.
        path: PathBuf,
        /// Why.
        source: io::Error,
    },
    /// A file could not be written.
    #[error("cannot write `{}`", path.display())]
    #[diagnostic(help("check that its folder exists, that you may write there, and that the disk has room"))]
    Write {
        /// The file.
        path: PathBuf,
        /// Why.
        source: io::Error,
    },
    /// A built table could not be opened.
    #[error("cannot open the table `{}`", path.display())]
    #[diagnostic(help("build it again from its source with `afsmc build`, or use the release that built it"))]
    Table {
        /// The file.
        path: PathBuf,
        /// Why.
        source: TableError,
    },
    /// A built table was given where its source is needed.
    #[error("`{}` is a built table, and {needs} needs the source", path.display())]
    #[diagnostic(help("give the `.afsm` file that it was built from"))]
    NeedsSource {
        /// The file.
        path: PathBuf,
        /// What was asked for.
        needs: &'static str,
    },
    /// The input broke off.
    #[error("cannot read the input")]
    #[diagnostic(help("every line before this point has been taken"))]
    Input(#[source] io::Error),
    /// A store cannot tell where to go on in an input file.
    #[error("`{}` {doubt}", path.display())]
    #[diagnostic(help(
        "nothing has been applied. The store has taken its lines up to {line}: give `{option} {}` to go on after \
         them, or `{option} 1` to take the file as a new one", line + 1
    ))]
    InputInDoubt {
        /// The file.
        path: PathBuf,
        /// What has become of it.
        doubt: &'static str,
        /// The option that settles it.
        option: &'static str,
        /// The last line taken.
        line: u64,
    },
    /// The records could not be written.
    #[error("cannot write the output")]
    #[diagnostic(help("check that the disk has room"))]
    Output(#[source] io::Error),
    /// The event named for plain text cannot take it.
    #[error("`{event}` cannot take each line as text: {flaw}")]
    #[diagnostic(help("name an input with one field; this machine has {candidates}"))]
    TextEvent {
        /// The name given.
        event: String,
        /// Why not.
        flaw: &'static str,
        /// The events that could.
        candidates: String,
    },
    /// A command was given for an op that the machine lacks.
    #[error("the machine has no op `{name}` to bind")]
    #[diagnostic(help("its ops are: {known}"))]
    UnknownOp {
        /// The name given.
        name: String,
        /// The ops that there are.
        known: String,
    },
    /// An op was bound to an address that cannot be used.
    #[error("`{op}` cannot be posted to that address: {flaw}")]
    #[diagnostic(help("give an address such as `http://127.0.0.1:8000/orders`"))]
    Webhook {
        /// The op.
        op: String,
        /// Why not.
        flaw: String,
    },
    /// The field named for keys has a meaning of its own.
    #[error("`{0}` cannot be the field that names a line's run")]
    #[diagnostic(help("name a field of your own, such as `customer`"))]
    KeyField(String),
    /// A session's snapshot cannot be taken up.
    #[error("the snapshot does not fit this machine:\n- {}", .0.join("\n- "))]
    #[diagnostic(help("go on with the machine that made it"))]
    Snapshot(Vec<String>),
    /// A store cannot be used.
    #[error(transparent)]
    #[diagnostic(transparent)]
    Store(#[from] StoreError),
    /// A model was given for a role that no probe has.
    #[error("no probe says `model {role}`")]
    #[diagnostic(help("the machine's roles are: {known}"))]
    UnknownRole {
        /// The role given.
        role: String,
        /// The roles that there are.
        known: String,
    },
    /// The model cannot be asked a probe's question at all.
    #[error("the model cannot be asked `{probe}`")]
    #[diagnostic(help("change the probe's wording or its choices, or use another model"))]
    Probe {
        /// The probe's name.
        probe: String,
        /// Why.
        source: EngineError,
    },
    /// The models given cannot share out the conversation so.
    #[error("{0}")]
    #[diagnostic(help(
        "the main model holds the conversation and answers the probes in it, and must be a Hugging Face name, a folder or, without `--store`, `unix:PATH`; give other probes a server with `model ROLE` and `--model ROLE=SPEC`"
    ))]
    Conversation(String),
    /// A probe cannot be measured as asked.
    #[error("{flaw}")]
    #[diagnostic(help("{advice}"))]
    Evaluation {
        /// What stands in the way.
        flaw: String,
        /// What to do about it.
        advice: String,
    },
    /// A model's thread ended in the middle of a question.
    #[error("the model stopped without an answer")]
    #[diagnostic(help("see the message above for the cause"))]
    ModelStopped,
    /// A model could not be loaded, or cannot go on.
    #[error(transparent)]
    #[diagnostic(transparent)]
    Engine(#[from] EngineError),
}
