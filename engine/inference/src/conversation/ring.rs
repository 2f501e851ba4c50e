//! The ring of keys and values: anchors that stay, a window that wraps, and spare slots for probes.
//!
//! ```text
//! | anchors | newest tokens | evicted | oldest tokens | spare slots ..
//! ```
//!
//! A probe writes only to slots that the conversation does not use, so there is nothing to undo.
//! The window is evicted a page at a time. The anchors are then run again, at the positions just before
//! the oldest token that is left, so that no distance exceeds the ring's size however long the talk goes on.

use std::ops::Range;

use half::f16;

use crate::backend::{Cache, Row, Scored};
use crate::model::LanguageModel;
use crate::prompt_rows::PromptStart;
use crate::sequence::Sequence;
use afsmc_engine_base::{EngineError, Result};

const MOST_SLOTS: usize = 4096;
const MOST_PAGES: usize = 16;
/// Attention needs a few first tokens to rest on, even where there is no system prompt.
const LEAST_ANCHORS: usize = 4;

pub(super) struct Ring {
    pub shape: RingShape,
    /// How many tokens have been appended.
    pub clock: usize,
    /// The token in each slot that has been written.
    pub tokens: Vec<u32>,
    /// Begins in the spare slots, and sees what the newest token sees.
    pub probes: Sequence,
}

/// How the slots are shared out. The place of every token follows from this and its clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct RingShape {
    pub slots: usize,
    pub anchors: usize,
    page: usize,
    /// The most tokens in a probe.
    spare: usize,
}

impl RingShape {
    /// For a model that was trained on `context` positions, a quarter of which at least are left to probes.
    pub(super) fn new(context: usize, anchors: usize) -> Result<Self> {
        let (slots, anchors) = (MOST_SLOTS.min(context * 3 / 4), anchors.max(LEAST_ANCHORS));
        if anchors > slots / 2 {
            return Err(EngineError::TooLong { tokens: anchors, limit: slots / 2 });
        }
        // Pages grow with the anchors, so that running those again costs at most two tokens for each new one.
        let pages = (2 * (slots - anchors) / anchors).min(MOST_PAGES);
        Ok(Self { slots, anchors, page: (slots - anchors).div_ceil(pages), spare: MOST_SLOTS.min(context - slots) })
    }

    /// How many of the latest tokens are always in view.
    pub(super) fn horizon(self) -> usize {
        self.window() - self.page
    }

    fn window(self) -> usize {
        self.slots - self.anchors
    }

    fn slot(self, clock: usize) -> usize {
        clock.checked_sub(self.anchors).map_or(clock, |nth| self.anchors + nth % self.window())
    }

    /// The slots after that of `clock` which have been evicted and not yet written.
    fn gap(self, clock: usize) -> Range<usize> {
        if clock < self.slots {
            return 0..0;
        }
        let next = self.slot(clock) + 1;
        next..self.slots.min(self.anchors + (next - self.anchors).next_multiple_of(self.page))
    }

    /// How many tokens the one at `clock` no longer sees.
    fn evicted(self, clock: usize) -> usize {
        (clock + 1 + self.gap(clock).len()).saturating_sub(self.slots)
    }

    fn row(self, clock: usize, token: u32) -> Row {
        let (slot, end) = (self.slot(clock), self.slots.min(clock + 1));
        Row { token, slot, position: clock, end, gaps: [self.gap(clock), 0..0, 0..0] }
    }

    /// Where a probe begins after `count` tokens.
    fn origin(self, count: usize) -> PromptStart {
        PromptStart {
            slot: count.min(self.slots),
            position: count,
            gap: self.gap(count.saturating_sub(1)),
            room: self.spare,
        }
    }
}

impl Ring {
    /// An empty ring, whose first tokens will stay.
    pub(super) fn new(model: &LanguageModel, anchors: usize) -> Result<Self> {
        let shape = RingShape::new(model.weights.config().context, anchors)?;
        let mut ring = Self { shape, clock: 0, tokens: Vec::new(), probes: model.new_sequence() };
        ring.cache();
        Ok(ring)
    }

    /// The cache, for a write that ends at the present clock.
    fn cache(&mut self) -> &mut dyn Cache {
        self.probes.move_to(self.shape.origin(self.clock))
    }

    pub(super) fn append(&mut self, tokens: &[u32]) -> Result<()> {
        let rows = self.place(tokens)?;
        if rows.is_empty() { Ok(()) } else { self.cache().fill(&rows) }
    }

    /// Appends `tokens`, of which there must be some, and gives the `count` likeliest to follow.
    pub(super) fn likeliest(&mut self, tokens: &[u32], count: usize) -> Result<Vec<Scored>> {
        let rows = self.place(tokens)?;
        let scores = self.cache().likeliest(&rows, &[rows.len() - 1], count)?.concat();
        if scores.first().is_some_and(|(_, best)| best.is_finite()) { Ok(scores) } else { Err(EngineError::NotFinite) }
    }

    /// Gives each token its slot, and runs those before the last eviction. The caller runs the rest.
    fn place(&mut self, tokens: &[u32]) -> Result<Vec<Row>> {
        let (shape, mut rows) = (self.shape, Vec::new());
        for &token in tokens {
            let evicted = shape.evicted(self.clock);
            if evicted > shape.evicted(self.clock.saturating_sub(1)) {
                let anchor = |slot| Row { position: evicted + slot, ..Row::plain(self.tokens[slot], slot) };
                let anchors = (0..shape.anchors).map(anchor).collect();
                for rows in [std::mem::take(&mut rows), anchors].iter().filter(|rows| !rows.is_empty()) {
                    self.cache().fill(rows)?;
                }
            }
            let row = shape.row(self.clock, token);
            self.tokens.resize(row.end, 0);
            self.tokens[row.slot] = token;
            self.clock += 1;
            rows.push(row);
        }
        Ok(rows)
    }

    /// The tokens in view after the anchors, oldest first.
    pub(super) fn window(&self) -> Vec<u32> {
        window(self.shape, self.clock, &self.tokens)
    }

    /// Takes the tokens of a ring of the same shape, with the keys and values of each layer.
    pub(super) fn load(
        &mut self,
        clock: usize,
        tokens: Vec<u32>,
        layers: impl Iterator<Item = Vec<f16>>,
    ) -> Result<()> {
        (self.clock, self.tokens) = (clock, tokens);
        layers.enumerate().try_for_each(|(layer, saved)| self.cache().load(layer, &saved))
    }
}

/// See [`Ring::window`]. `tokens` has one for each slot that `clock` tokens reach.
pub(super) fn window(shape: RingShape, clock: usize, tokens: &[u32]) -> Vec<u32> {
    let oldest = shape.anchors + shape.evicted(clock.saturating_sub(1));
    (oldest..clock).map(|clock| tokens[shape.slot(clock)]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_sees_the_anchors_and_an_unbroken_run_of_the_latest() {
        for (context, anchors) in [(8192, 0), (8192, 2048), (700, 37), (64, 24), (1 << 20, 1000)] {
            let shape = RingShape::new(context, anchors).unwrap();
            let mut clocks = vec![0; shape.slots];
            for clock in 0..3 * shape.slots + 5 {
                let row = shape.row(clock, 0);
                clocks[row.slot] = clock;
                if clock < shape.anchors || (clock % 61 != 0 && row.gaps[0].len() > 1 && shape.slots > 600) {
                    continue;
                }
                let mut seen: Vec<usize> =
                    (0..row.end).filter(|slot| !row.gaps[0].contains(slot)).map(|slot| clocks[slot]).collect();
                seen.sort_unstable();
                let oldest = shape.anchors + shape.evicted(clock);
                assert_eq!(seen, Vec::from_iter((0..shape.anchors).chain(oldest..=clock)));
                assert!(oldest == shape.anchors || clock - oldest >= shape.horizon());
                // The first anchor stands at `evicted`, and the longest probe must still be within reach of it.
                let origin = shape.origin(clock + 1);
                assert!(origin.position + origin.room - shape.evicted(clock) <= context);
                assert!(origin.slot >= row.end);
            }
        }
        assert_eq!(RingShape::new(8192, 30).unwrap().slots, 4096);
        assert!(RingShape::new(8192, 2049).is_err());
    }
}
