//! The built-in engine when it also holds the conversation.

use super::engine::Ready;
use super::translate::content;
use super::{Memory, Model, ModelFailure, Piece, Question, Speaker, Spoken, Turn};
use crate::HostError;
use afsmc_engine::{self as engine, Conversation, LoadOptions, Stop};
use afsmc_runtime::Content;
use std::ops::ControlFlow;

/// After so many tokens the whole ring is saved, so that resuming never runs more than about this many.
const TOKENS_BETWEEN_CHECKPOINTS: u64 = 2048;

pub(super) struct Talker {
    ready: Ready<engine::Model>,
    conversation: Conversation,
    system: Option<String>,
    /// The conversation's clock at the last checkpoint.
    checkpoint: u64,
    has_changed: bool,
}

impl Talker {
    pub(super) fn new(ready: Ready<engine::Model>, options: &LoadOptions) -> Result<Self, HostError> {
        options.sampling.check()?;
        let mut conversation = ready.engine.conversation(0)?;
        conversation.sampling = options.sampling;
        let mut talker =
            Self { ready, conversation, system: options.system.clone(), checkpoint: 0, has_changed: false };
        talker.anchor().map(|()| talker)
    }

    fn anchor(&mut self) -> Result<(), HostError> {
        Ok(self.system.as_ref().map_or(Ok(()), |system| self.conversation.set_system(system))?)
    }
}

impl Model for Talker {
    fn answer(&mut self, question: &Question<'_>) -> Result<Content, ModelFailure> {
        if !question.probe.in_conversation {
            return self.ready.answer(question);
        }
        let prepared = self.ready.prepared(question)?;
        Ok(content(question.probe, self.conversation.ask(prepared, question.args, question.seed)?))
    }

    fn speaker(&mut self) -> Option<&mut dyn Speaker> {
        Some(self)
    }
}

impl Speaker for Talker {
    fn converse(
        &mut self,
        turn: &Turn,
        hear: &mut dyn FnMut(Piece<'_>) -> ControlFlow<()>,
    ) -> Result<Option<Spoken>, ModelFailure> {
        let conversation = &mut self.conversation;
        self.has_changed = true;
        match turn {
            &Turn::Reflect { ref prompt, think } => {
                conversation.check_fits(prompt)?;
                if conversation.say(prompt, think, &mut |_, _| hear(Piece { thinking: think, text: "" }))?.is_break() {
                    return Ok(None);
                }
            }
            Turn::Resume { .. } if !conversation.is_open() => {
                return Err(ModelFailure::Question("no turn is paused".into()));
            }
            Turn::Resume { think: true } => {}
            Turn::Resume { think: false } => conversation.close_thought(),
            Turn::Yield => {
                conversation.end_turn();
                return Ok(None);
            }
        }
        let burst = conversation.generate(&mut |piece| hear(Piece { thinking: piece.thinking, text: piece.text }))?;
        Ok(match burst.stop {
            Stop::Paused => Some(Spoken::Paused { thinking: conversation.is_thinking(), text: burst.text }),
            Stop::EndOfTurn | Stop::MaxTokens => Some(Spoken::Finished { text: burst.text }),
            Stop::Aborted => None,
        })
    }

    fn set_seed(&mut self, seed: u64) {
        self.conversation.set_seed(seed);
    }

    fn take_memory(&mut self) -> Result<Option<Memory>, HostError> {
        if !std::mem::take(&mut self.has_changed) {
            return Ok(None);
        }
        let clock = self.conversation.clock();
        if clock.abs_diff(self.checkpoint) < TOKENS_BETWEEN_CHECKPOINTS
            && let Some(journal) = self.conversation.journal()?
        {
            return Ok(Some(Memory::Journal(journal)));
        }
        self.checkpoint = clock;
        Ok(Some(Memory::Checkpoint(self.conversation.snapshot()?)))
    }

    fn recover(&mut self, parts: &[Memory]) -> Result<(), HostError> {
        for part in parts {
            let (Memory::Journal(bytes) | Memory::Checkpoint(bytes)) = part;
            self.conversation.restore(bytes)?;
            if matches!(part, Memory::Checkpoint(_)) {
                self.checkpoint = self.conversation.clock();
            }
        }
        self.anchor()
    }
}
