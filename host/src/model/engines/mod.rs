//! The models that `--model` can name.

mod built_in;
mod chat;
mod choice;
mod prepared;
mod socket;
mod translate;

pub use choice::ModelChoice;
pub(crate) use choice::examine_with;
pub(crate) use prepared::{Exam, Trial};
