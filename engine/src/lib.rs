//! The model engine of afsmc: it finds a model, loads it, and answers probes with it. It knows no state machine.
//!
//! An [`Engine`] prepares questions and answers them, with sentence encoders, a language model or a [`Server`]. It loads
//! only what they need. A [`Model`] is the language model alone: [`BareProbe`] scores prompts on it exactly as written,
//! and a [`Conversation`] generates, and can be probed without a trace.
//!
//! This crate joins `afsmc-inference`, `afsmc-probes` and `afsmc-http`, and exports what their users need.

mod bare;
mod choosing;
mod embedder;
mod engine;
mod extractor;
mod model;
mod prepared;
mod wording;

pub use afsmc_engine_base::{DEFAULT_MODEL, EngineError, Progress, Result};
pub use afsmc_http::{Hub, Served, Server, ServerOptions, ServerQuestion};
pub use afsmc_inference::{
    Burst, Conversation, Device, GpuWork, InstructionSet, Piece, Sampling, Stop, Watch, is_snapshot,
};
pub use afsmc_probes::{Answer, Choice, Example, Question, Reading, Reply, Value};
pub use bare::{BareAnswer, BareProbe};
pub use embedder::DEFAULT_ENCODERS;
pub use engine::{Asked, Engine, Listener, PreparedProbe};
pub use model::{LoadOptions, Model};
pub use prepared::Prepared;
