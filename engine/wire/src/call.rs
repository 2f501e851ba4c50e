//! Our addition to the protocol. It carries a whole question, so that the server can fit it to its examples.

use serde::{Deserialize, Serialize};

use afsmc_engine::Answer;
use afsmc_engine::Question;
use afsmc_engine::Sampling;

/// How many prepared questions a connection holds at once.
pub(super) const SLOTS: usize = 64;

/// The payload of a call.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Call {
    /// Does nothing. A return shows that the server knows calls.
    Hello,
    /// Sets up the conversation for a machine. From then on, an input that would not stay in view is refused.
    Begin {
        sampling: Sampling,
        seed: u64,
        system: Option<String>,
    },
    /// Prepares a question, in place of the one in that slot.
    Prepare {
        slot: usize,
        question: Question,
    },
    Ask {
        slot: usize,
        args: Vec<String>,
        seed: u64,
        in_conversation: bool,
    },
}

/// The payload of a return.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Return {
    Done,
    Answer(Answer),
    Failed(String),
}
