//! The model engine of afsmc: a Llama-family forward pass on int8 weights, and probes on top of it.
//!
//! It knows no state machine. [`Model::load`] finds, packs and places a model; [`Model::prepare`]
//! and [`Model::ask`] put a question to it; [`BareProbe`] scores prompts exactly as written.

mod answer;
mod backend;
mod bare;
mod chat;
mod config;
mod cpu;
mod error;
mod files;
mod gpu;
mod hub;
mod model;
mod question;
mod sequence;
mod tokenizer;
mod transformer;
mod trie;
mod weights;
mod wording;

pub use answer::Answer;
pub use bare::{BareAnswer, BareProbe};
pub use cpu::InstructionSet;
pub use error::EngineError;
pub use hub::Hub;
pub use model::{DEFAULT_MODEL, Device, LoadOptions, Model, Progress};
pub use question::{Choice, Prepared, Question, Reply};
