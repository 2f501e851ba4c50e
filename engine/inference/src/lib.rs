//! Transformer inference on int8 weights, on the CPU and on wgpu. It knows tokens and tensors, and no question or network.
//!
//! A [`LanguageModel`] is loaded from a folder. A [`Sequence`] runs prompts on it and reuses what they share, and a
//! [`Conversation`] generates on a ring of keys and values. An [`Encoder`] gives the states of a text's tokens.

mod backend;
mod batcher;
mod chat;
mod checkpoint;
mod config;
mod conversation;
mod cpu;
mod encoder;
#[cfg(feature = "gpu")]
mod gpu;
mod map;
mod model;
mod pack;
mod packed_file;
mod placement;
mod pool;
mod prompt_rows;
mod sequence;
mod shared_device;
mod ticket_lock;
mod tokenizer;
mod transformer;
mod trie;
mod weights;

pub use afsmc_simd::InstructionSet;
pub use backend::{Device, GpuWork, States};
pub use chat::{TurnTemplate, has_template};
pub use config::DecoderConfig;
pub use conversation::{Burst, Conversation, Piece, Sampling, Stop, Watch, is_snapshot};
pub use encoder::{Encoder, EncoderConfig};
pub use model::LanguageModel;
pub use pool::CpuPool;
pub use sequence::Sequence;
pub use tokenizer::{Encode, Tokenizer};
pub use trie::{Trie, common_prefix};
