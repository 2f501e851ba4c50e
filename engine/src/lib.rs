//! The model engine of afsmc: a Llama-family forward pass on int8 weights, and probes on top of it.
//!
//! It knows no state machine. [`Model::load`] finds, packs and places a model; [`Model::prepare`]
//! and [`Model::ask`] put a question to it; [`BareProbe`] scores prompts exactly as written.
//! A [`Conversation`] generates on a ring of keys and values, and can be probed without a trace.
//! A [`Server`] answers the same questions with a model that runs elsewhere.
//! [`wire`] serves all this to other programs.

mod answer;
mod backend;
mod bare;
mod chat;
mod choosing;
mod config;
mod conversation;
mod cpu;
mod error;
mod files;
mod fit;
mod gpu;
mod http;
mod hub;
mod kept;
mod model;
mod question;
mod sequence;
mod server;
mod tokenizer;
mod transformer;
mod trie;
mod turns;
mod weights;
pub mod wire;
mod wording;

pub use afsmc_simd::InstructionSet;
pub use answer::{Answer, Reading};
pub use bare::{BareAnswer, BareProbe};
pub use conversation::{Burst, Conversation, Piece, Sampling, Stop, Watch};
pub use error::EngineError;
pub use gpu::GpuWork;
pub use hub::Hub;
pub use model::{DEFAULT_MODEL, Device, LoadOptions, Model, Progress};
pub use question::{Choice, Example, Prepared, Question, Reply};
pub use server::{Served, Server, ServerOptions, ServerQuestion};
