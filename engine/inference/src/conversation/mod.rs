//! A live conversation: turns, thoughts and probes on one ring of keys and values.

mod framing;
mod generate;
mod passage;
mod probe;
mod resting;
mod ring;
mod sampling;
mod snapshot;

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use self::framing::{Framing, is_in_thought};
pub use self::generate::{Burst, Piece, Stop};
use self::passage::Passage;
use self::ring::Ring;
pub use self::sampling::Sampling;
pub use self::snapshot::is_snapshot;
use crate::model::LanguageModel;
use afsmc_engine_base::{EngineError, Result};

/// A long input can be aborted after each so many tokens.
const STRIDE: usize = 144;

/// Hears how many tokens of an input have been read, and of how many. It may abort.
pub type Watch<'a> = &'a mut dyn FnMut(usize, usize) -> ControlFlow<()>;

/// A conversation of any length, in constant memory. The system prompt stays; the oldest turns fade.
pub struct Conversation {
    /// How it generates.
    pub sampling: Sampling,
    model: LanguageModel,
    framing: Framing,
    ring: Ring,
    state: TurnState,
    /// The tokens that the ring has taken since the last journal or snapshot, while that is enough to rebuild it.
    journal: Option<Vec<u32>>,
}

/// All that a conversation is, besides its ring.
#[derive(Clone, Deserialize, Serialize)]
struct TurnState {
    phase: Phase,
    /// Tokens that have been said and not yet run. In an open turn there is always one.
    waiting: Vec<u32>,
    passage: Passage,
    /// The seed of the last draw.
    draws: u64,
}

#[derive(Clone, Copy, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Phase {
    /// There has been no turn.
    Fresh,
    Thought,
    Response,
    Idle,
}

impl LanguageModel {
    /// An empty conversation. With the same `seed` and the same calls, it says the same.
    pub fn conversation(&self, seed: u64) -> Result<Conversation> {
        let mut conversation = Conversation {
            sampling: Sampling::default(),
            model: self.clone(),
            framing: Framing::new(self)?,
            ring: Ring::new(self, 0)?,
            state: TurnState { phase: Phase::Fresh, waiting: Vec::new(), passage: Passage::default(), draws: 0 },
            journal: None,
        };
        conversation.set_seed(seed);
        Ok(conversation)
    }
}

impl Conversation {
    /// Starts the draws afresh.
    pub fn set_seed(&mut self, seed: u64) {
        // An odd multiplier keeps the draws of neighbouring seeds apart.
        self.state.draws = seed.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    }

    /// Anchors `instructions` as the system prompt. What has been said and is still in view is kept.
    pub fn set_system(&mut self, instructions: &str) -> Result<()> {
        let anchors = self.framing.opening_with(instructions, &self.model.tokenizer)?;
        if self.ring.tokens.get(..self.ring.shape.anchors) == Some(&anchors) {
            return Ok(());
        }
        self.rebuild(&anchors, &self.ring.window())
    }

    /// Ends any open turn, adds the user's `text`, which stays text, and opens a thought or a response.
    ///
    /// If `watch` aborts, the rest of the text is dropped and no turn is open.
    pub fn say(&mut self, text: &str, think: bool, watch: Watch) -> Result<ControlFlow<()>> {
        let tokens = self.framing.turn(text, self.state.phase == Phase::Fresh, think, &self.model.tokenizer)?;
        if self.ring.clock == 0 {
            self.rebuild(&self.framing.opening.clone(), &[])?;
        }
        self.open_turn(&tokens, think, watch)
    }

    /// As [`Self::say`], for a prompt that brings its own control tokens. The model goes on from its end.
    pub fn say_raw(&mut self, prompt: &str, watch: Watch) -> Result<ControlFlow<()>> {
        let think = self.framing.thought_marker.is_some() && is_in_thought(prompt);
        self.open_turn(&self.model.tokenizer.prompt(prompt)?, think, watch)
    }

    /// Refuses a message whose start would have faded before the model could reply.
    pub fn check_fits(&self, text: &str) -> Result<()> {
        let tokens = self.framing.turn(text, false, true, &self.model.tokenizer)?.len();
        let limit = self.ring.shape.horizon();
        if tokens > limit { Err(EngineError::TooLong { tokens, limit }) } else { Ok(()) }
    }

    /// Goes on to the response, if a thought is open.
    pub fn close_thought(&mut self) {
        if self.is_thinking() {
            self.state.waiting.extend(&self.framing.thought_to_response);
            self.enter(Phase::Response);
        }
    }

    /// Ends the open turn where it stands.
    pub fn end_turn(&mut self) {
        if self.is_open() {
            self.state.waiting.extend(self.way_to_next_turn().to_vec());
            self.enter(Phase::Idle);
        }
    }

    /// Whether a thought or a response is open.
    pub fn is_open(&self) -> bool {
        matches!(self.state.phase, Phase::Thought | Phase::Response)
    }

    /// Whether a thought is open.
    pub fn is_thinking(&self) -> bool {
        self.state.phase == Phase::Thought
    }

    /// How many tokens have been said.
    pub fn clock(&self) -> u64 {
        (self.ring.clock + self.state.waiting.len()) as u64
    }

    /// How many of the ring's slots are in use.
    pub fn slots(&self) -> usize {
        self.ring.tokens.len()
    }

    /// The system prompt and all that is still in view, control tokens included.
    pub fn transcript(&self) -> Result<String> {
        let anchors = &self.ring.tokens[..self.ring.shape.anchors.min(self.slots())];
        self.model.tokenizer.decode(&[anchors, &self.ring.window(), &self.state.waiting].concat())
    }

    fn enter(&mut self, phase: Phase) {
        (self.state.phase, self.state.passage) = (phase, Passage::default());
    }

    /// The tokens that must come before a user's turn.
    fn way_to_next_turn(&self) -> &[u32] {
        match self.state.phase {
            Phase::Fresh if self.ring.clock == 0 => &self.framing.opening,
            Phase::Fresh | Phase::Idle => &[],
            Phase::Thought => &self.framing.end_in_thought,
            Phase::Response => &self.framing.end_in_response,
        }
    }

    /// Runs all but the last of `tokens`, which waits to give the first of the reply.
    fn open_turn(&mut self, tokens: &[u32], think: bool, watch: Watch) -> Result<ControlFlow<()>> {
        let (last, earlier) =
            tokens.split_last().ok_or_else(|| EngineError::BadRequest("the prompt is empty".into()))?;
        self.end_turn();
        for (done, stride) in (0..).step_by(STRIDE).zip(earlier.chunks(STRIDE)) {
            if watch(done, tokens.len()).is_break() {
                self.end_turn();
                return Ok(ControlFlow::Break(()));
            }
            // A user's turn that is cut short ends as a response does.
            self.enter(Phase::Response);
            self.state.waiting.extend(stride);
            let waiting = self.take_waiting();
            self.ring.append(&waiting)?;
        }
        self.state.waiting.push(*last);
        self.enter(if think { Phase::Thought } else { Phase::Response });
        Ok(ControlFlow::Continue(()))
    }

    /// Hands over the waiting tokens, for the ring to run.
    fn take_waiting(&mut self) -> Vec<u32> {
        // Where nobody asks for journals, one must not grow for ever.
        self.journal.take_if(|journal| journal.len() > self.ring.shape.slots);
        self.journal.iter_mut().for_each(|journal| journal.extend(&self.state.waiting));
        std::mem::take(&mut self.state.waiting)
    }

    /// Starts the ring afresh, with these tokens.
    fn rebuild(&mut self, anchors: &[u32], window: &[u32]) -> Result<()> {
        let mut ring = Ring::new(&self.model, anchors.len())?;
        ring.append(&[anchors, window].concat())?;
        (self.ring, self.journal) = (ring, None);
        Ok(())
    }
}
