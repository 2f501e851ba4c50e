//! The live conversation, as the standard ops and the store see it.

use super::{ModelFailure, Models};
use crate::HostError;
use std::ops::ControlFlow;

/// What a machine asks of the conversation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Turn {
    /// Adds a user's turn, and generates up to a resting point.
    Reflect {
        /// What the user says.
        prompt: String,
        /// Whether a thought comes first.
        think: bool,
    },
    /// Goes on from a pause.
    Resume {
        /// Whether an open thought stays open.
        think: bool,
    },
    /// Ends the open turn where it stands.
    Yield,
}

/// Whole characters that have just been generated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece<'a> {
    /// Whether they belong to a thought.
    pub thinking: bool,
    /// The characters. Empty while a long prompt is being read.
    pub text: &'a str,
}

/// Where generating stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Spoken {
    /// At a resting point.
    Paused {
        /// Whether a thought is open.
        thinking: bool,
        /// The new text of that thought or response.
        text: String,
    },
    /// At the end of the turn.
    Finished {
        /// The whole response.
        text: String,
    },
}

/// A part of what brings a conversation back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Memory {
    /// What has been said since the part before.
    Journal(Vec<u8>),
    /// The whole conversation. It replaces every part before it.
    Checkpoint(Vec<u8>),
}

/// A model that holds a conversation.
pub trait Speaker {
    /// Carries out a turn. `hear` gets the text as it comes, and may abort. A yield and an abort have no reply.
    fn converse(
        &mut self,
        turn: &Turn,
        hear: &mut dyn FnMut(Piece<'_>) -> ControlFlow<()>,
    ) -> Result<Option<Spoken>, ModelFailure>;

    /// Sets the seed that it draws by.
    fn set_seed(&mut self, _seed: u64) {}

    /// What has changed since this was last called.
    fn take_memory(&mut self) -> Result<Option<Memory>, HostError>;

    /// Becomes the conversation of these parts, oldest first, or with none a fresh one.
    fn recover(&mut self, parts: &[Memory]) -> Result<(), HostError>;
}

impl Models {
    pub(super) fn speaker(&mut self) -> Option<&mut dyn Speaker> {
        self.models[self.speaker?].speaker()
    }

    /// Whether a model holds the conversation. If none does, its ops are only reported.
    pub(crate) fn can_converse(&self) -> bool {
        self.speaker.is_some()
    }

    /// See [`Speaker::converse`].
    pub fn converse(
        &mut self,
        turn: &Turn,
        hear: &mut dyn FnMut(Piece<'_>) -> ControlFlow<()>,
    ) -> Result<Option<Spoken>, ModelFailure> {
        self.speaker().map_or(Ok(None), |speaker| speaker.converse(turn, hear))
    }

    /// See [`Speaker::take_memory`].
    pub fn take_memory(&mut self) -> Result<Option<Memory>, HostError> {
        self.speaker().map_or(Ok(None), |speaker| speaker.take_memory())
    }

    /// See [`Speaker::recover`].
    pub fn recover(&mut self, parts: &[Memory]) -> Result<(), HostError> {
        self.speaker().map_or(Ok(()), |speaker| speaker.recover(parts))
    }
}
