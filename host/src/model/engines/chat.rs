//! The built-in engine when it also holds the conversation.

use super::prepared::Ready;
use crate::HostError;
use crate::model::{Memory, Model, ModelFailure, Piece, Question, Speaker, Spoken, Turn};
use afsmc_engine::{Conversation, Engine, LoadOptions, Model as LanguageModel, Stop};
use afsmc_runtime::Content;
use std::ops::ControlFlow;

/// After so many tokens the whole ring is saved, so that resuming never runs more than about this many.
const TOKENS_BETWEEN_CHECKPOINTS: u64 = 2048;

pub(super) struct LocalChat {
    ready: Ready<Engine>,
    model: LanguageModel,
    conversation: Conversation,
    system: Option<String>,
    /// The conversation's clock at the last checkpoint.
    checkpoint: u64,
    has_changed: bool,
    seed: u64,
}

impl LocalChat {
    pub(super) fn new(ready: Ready<Engine>, model: LanguageModel, options: &LoadOptions) -> Result<Self, HostError> {
        options.sampling.check()?;
        let mut conversation = model.conversation(0)?;
        conversation.sampling = options.sampling;
        let mut chat = Self {
            ready,
            model,
            conversation,
            system: options.system.clone(),
            checkpoint: 0,
            has_changed: false,
            seed: 0,
        };
        chat.anchor().map(|()| chat)
    }

    fn anchor(&mut self) -> Result<(), HostError> {
        Ok(self.system.as_ref().map_or(Ok(()), |system| self.conversation.set_system(system))?)
    }
}

impl Model for LocalChat {
    fn answer(&mut self, question: &Question<'_>) -> Result<Content, ModelFailure> {
        if !question.probe.in_conversation {
            return self.ready.answer(question);
        }
        let fitted = self.ready.prepared(question)?;
        fitted.content(question, self.ready.engine.ask(fitted.asked(question), Some(&mut self.conversation)))
    }

    fn answer_all(&mut self, questions: &[Question<'_>]) -> Vec<Result<Content, ModelFailure>> {
        match questions.iter().any(|question| question.probe.in_conversation) {
            true => questions.iter().map(|question| self.answer(question)).collect(),
            false => self.ready.answer_all(questions),
        }
    }

    fn speaker(&mut self) -> Option<&mut dyn Speaker> {
        Some(self)
    }
}

impl Speaker for LocalChat {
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
        self.seed = seed;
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
        // Without a checkpoint to replace it, what was said must go.
        if !matches!(parts.first(), Some(Memory::Checkpoint(_))) {
            let sampling = self.conversation.sampling;
            self.conversation = self.model.conversation(self.seed)?;
            self.conversation.sampling = sampling;
            self.checkpoint = 0;
        }
        self.has_changed = false;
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
