//! Joins a machine with the world: its files, its clock, its input and its models.
//!
//! The compiler, the runtime and the engine know nothing of each other's work. This is the one
//! place where they meet.

mod error;
mod eval;
mod files;
mod model;
mod run;

pub use error::HostError;
pub use eval::{Advice, Band, Evaluation, Evaluator, Mistake, Threshold};
pub use files::{Opened, open, open_examples, write_whole};
pub use model::{Model, ModelChoice, ModelFailure, Models, Question};
pub use run::{Clock, ProbeSummary, Run, Sink, Summary};
