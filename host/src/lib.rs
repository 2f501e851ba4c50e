//! Embeds afsmc in a Rust program: the one place where a machine meets its files, clock, input and models.
//!
//! ```
//! use afsmc_host::{Definition, Models, Session};
//! use std::time::Duration;
//!
//! let definition = Definition::compile(
//!     r#"machine desk
//!     event message(body: text)
//!     op route(to: text)
//!     var last = ""
//!     pub var routed = 0
//!
//!     probe topic(message: text) {
//!       ask "What is it about?"
//!       choice refund "getting money back"
//!       choice repair "something broken"
//!     }
//!
//!     state waiting {
//!       on message -> routing { last = message.body }
//!       after 1h -> closed
//!     }
//!     state routing {
//!       decide topic(last) {
//!         refund >= 0.8 -> waiting { do route("billing"); routed = routed + 1 }
//!         else -> waiting { do route("person") }
//!       }
//!       defer message
//!     }
//!     final closed"#,
//!     &[], // values for params, such as ("patience", "5")
//! )?;
//!
//! // In a test: prove its properties, and snapshot its table.
//! definition.prove()?;
//! assert!(definition.snapshot().starts_with("machine desk")); // or insta::assert_snapshot!
//!
//! // `definition.load_model(afsmc_host::DEFAULT_MODEL)?` gives a real model. Any closure can stand in for one.
//! let models = Models::from_fn(definition.table(), |question| Ok(question.choose("refund", 0.9)));
//! let mut desk = Session::start(&definition, models)?;
//!
//! desk.send("message", &[&"I want my money back"])?;
//! desk.send_json(&serde_json::json!({"event": "message", "body": "Me too"}))?;
//! for op in desk.take_ops() {
//!     assert_eq!((op.name(), op.get::<String>("to")?), ("route", "billing".to_owned()));
//! }
//! assert_eq!(desk.get::<u32>("routed")?, 2);
//!
//! desk.wait(Duration::from_secs(3600))?;
//! assert!(desk.is_in("closed")?);
//! # Ok::<(), afsmc_host::HostError>(())
//! ```
//!
//! [`Run`] drives a session from a stream of lines, as `afsmc run` does.

mod clock;
mod definition;
mod error;
#[cfg(feature = "models")]
mod eval;
mod feed;
mod files;
mod findings;
mod instance;
mod journal;
mod key_field;
mod lines;
mod model;
mod model_service;
mod op;
mod ops;
mod poll;
mod proof;
mod run;
mod scheduler;
#[cfg(feature = "store")]
mod service;
mod session;
mod sink;
mod snapshot;
#[cfg(feature = "store")]
mod store;
mod stream;
mod summary;

pub use afsmc_engine_base::DEFAULT_MODEL;
pub use afsmc_runtime::json::{Fields, OpJson as StoredOp, TransitionJson as StoredTransition};
pub use afsmc_runtime::{Cause, Content, Fallback, FromValue, OpNumber, Outcome, Record, Serde, Shown, ToValue};
pub use clock::Clock;
pub use definition::Definition;
pub use error::{HostError, StoreError};
#[cfg(feature = "models")]
pub use eval::{Advice, Band, Baseline, Change, Comparison, Evaluation, Evaluator, Mistake, Threshold};
pub use feed::Source;
pub use files::{Opened, open, open_examples, read_file, write_whole};
pub use findings::Findings;
pub use key_field::MAX_KEY_BYTES;
pub use lines::{InputLine, LineReader, MAX_LINE_BYTES};
#[cfg(feature = "models")]
pub use model::ModelChoice;
pub use model::{Memory, Model, ModelFailure, Models, Piece, Question, Speaker, Spoken, TextModel, Turn};
pub use model_service::Answering;
pub use op::Op;
pub use ops::{Cancel, Completion, OpExecutor, OpRequest, Root};
pub use run::Run;
pub use scheduler::Stop;
#[cfg(feature = "store")]
pub use service::{Host, HostBuilder, Metrics, Pending, Rejection};
pub use session::{Response, Session, Setup};
pub use sink::{Sink, Speech, StoredStep};
#[cfg(feature = "store")]
pub use store::{Difference, Erasure, Labelled, OpenQuestion, Replay, RunFilter, RunInfo, Store, StoreReader};
pub use stream::Stream;
pub use summary::{ProbeSummary, Summary, Unread};
