//! Lets a server at a Unix socket answer probes, and hold the conversation.

use super::prepared::{Answerer, Hearing, Ready};
use super::translate::{content, question, unprepared};
use crate::HostError;
use crate::model::{Memory, Model, ModelFailure, Piece, Question, Speaker, Spoken, Turn};
use afsmc_engine::{LoadOptions, Sampling, Stop};
use afsmc_runtime::{Content, ProbeId, Table};
use afsmc_wire::{Peer, PeerQuestion, Request};
use std::ops::ControlFlow;

impl Answerer for Peer {
    type Prepared = PeerQuestion;

    fn prepare(&self, table: &Table, id: ProbeId, hear: Hearing) -> Result<PeerQuestion, HostError> {
        self.prepare(question(table, id), |step| hear(None, step))
            .map_err(|source| unprepared(&table.probes[id], source))
    }

    fn prepare_folds(
        &self,
        (table, id): (&Table, ProbeId),
        folds: &[Vec<usize>],
        hear: Hearing,
        mut test: impl FnMut(PeerQuestion, &[usize]) -> Result<(), HostError>,
    ) -> Result<(), HostError> {
        let whole = question(table, id);
        folds.iter().try_for_each(|fold| {
            let prepared = self.prepare(whole.without(fold), |step| hear(None, step));
            test(prepared.map_err(|source| unprepared(&table.probes[id], source))?, fold)
        })
    }

    fn answer_all(&self, all: &[(&PeerQuestion, &Question<'_>)]) -> Vec<Result<Content, ModelFailure>> {
        let answer = |&(prepared, Question { probe, args, seed, .. }): &(_, &Question<'_>)| {
            Ok(content(probe, self.ask(prepared, args, *seed, probe.in_conversation)?))
        };
        all.iter().map(answer).collect()
    }
}

/// A server that also holds the conversation.
pub(super) struct SocketChat {
    ready: Ready<Peer>,
    sampling: Sampling,
    /// A seed that the server has not been told yet.
    seed: Option<u64>,
    /// The response so far, while a turn is paused.
    paused: Option<String>,
}

impl SocketChat {
    pub(super) fn new(ready: Ready<Peer>, options: &LoadOptions) -> Result<Self, HostError> {
        options.sampling.check()?;
        ready.engine.begin(options.sampling, 0, options.system.clone())?;
        Ok(Self { ready, sampling: options.sampling, seed: None, paused: None })
    }
}

impl Model for SocketChat {
    fn answer(&mut self, question: &Question<'_>) -> Result<Content, ModelFailure> {
        self.ready.answer(question)
    }

    fn speaker(&mut self) -> Option<&mut dyn Speaker> {
        Some(self)
    }
}

impl Speaker for SocketChat {
    fn converse(
        &mut self,
        turn: &Turn,
        hear: &mut dyn FnMut(Piece<'_>) -> ControlFlow<()>,
    ) -> Result<Option<Spoken>, ModelFailure> {
        let (request, mut response, mut thinking) = match (turn, self.paused.take()) {
            (&Turn::Reflect { ref prompt, think }, _) => {
                (Request::Input { text: prompt.clone(), reason: think, raw: false }, String::new(), think)
            }
            (&Turn::Resume { think }, Some(response)) => {
                let thinking = think && response.is_empty();
                (Request::Resume { close_thought: !think }, response, thinking)
            }
            (Turn::Resume { .. }, None) => return Err(ModelFailure::Question("no turn is paused".into())),
            // The server ends an open turn before the next input, and probes as if it had.
            (Turn::Yield, _) => return Ok(None),
        };
        let peer = &self.ready.engine;
        self.seed.take().map_or(Ok(()), |seed| peer.begin(self.sampling, seed, None))?;
        let (mut thought, said_before) = (String::new(), response.len());
        let stop = peer.converse(&request, &mut |token| {
            thinking = token.map_or(thinking, |token| token.thinking);
            let text = token.map_or("", |token| &token.text);
            if thinking { &mut thought } else { &mut response }.push_str(text);
            hear(Piece { thinking, text })
        })?;
        Ok(match stop {
            Stop::Paused => {
                let text = if thinking { thought } else { response[said_before..].into() };
                self.paused = Some(response);
                Some(Spoken::Paused { thinking, text })
            }
            Stop::EndOfTurn | Stop::MaxTokens => Some(Spoken::Finished { text: response }),
            Stop::Aborted => None,
        })
    }

    fn set_seed(&mut self, seed: u64) {
        self.seed = Some(seed);
    }

    fn take_memory(&mut self) -> Result<Option<Memory>, HostError> {
        Err(unstorable())
    }

    fn recover(&mut self, _: &[Memory]) -> Result<(), HostError> {
        Err(unstorable())
    }
}

fn unstorable() -> HostError {
    HostError::Conversation("a conversation on a server cannot be kept in a store".into())
}
