//! The model engine of afsmc: it finds a model, loads it, and answers probes with it. It knows no state machine.
//!
//! [`Model::load`] finds, packs and places a model; [`Model::prepare`] and [`Model::ask`] put a question to it;
//! [`BareProbe`] scores prompts exactly as written. A [`Conversation`] generates, and can be probed without a trace.
//! A [`Server`] answers the same questions with a model that runs elsewhere.
//!
//! This crate joins `afsmc-inference`, `afsmc-probes` and `afsmc-http`, and exports what their users need.

mod bare;
mod choosing;
mod extractor;
mod model;
mod prepared;
mod wording;

pub use afsmc_engine_base::{DEFAULT_MODEL, EngineError, Progress, Result};
pub use afsmc_http::{Hub, Served, Server, ServerOptions, ServerQuestion};
pub use afsmc_inference::{
    Burst, Conversation, Device, GpuWork, InstructionSet, Piece, Sampling, Stop, Watch, is_snapshot,
};
pub use afsmc_probes::{Answer, Choice, Example, Question, Reading, Reply};
pub use bare::{BareAnswer, BareProbe};
pub use model::{LoadOptions, Model};
pub use prepared::Prepared;
