//! The seam between probes and devices: a whole pass over new tokens, on one cache.

use std::ops::Range;

use crate::error::Result;

/// A device that holds a model's weights.
pub(crate) trait Backend: Send + Sync {
    /// Names the device for people.
    fn describe(&self) -> String;

    /// An empty cache over the shared weights.
    fn new_cache(&self) -> Box<dyn Cache>;
}

/// The keys and values of earlier tokens, a slot each.
///
/// A pass overwrites the slots that it names and reads none beyond them, so rolling back is only
/// a matter of starting the next pass at an earlier slot. A row's results do not depend on which
/// other rows share its pass.
pub(crate) trait Cache: Send {
    /// Runs `rows` for their keys and values alone.
    fn fill(&mut self, rows: &[Row]) -> Result<()>;

    /// Runs `rows`, and gives the logit for each of `reads`.
    fn logits(&mut self, rows: &[Row], reads: &[Read]) -> Result<Vec<f32>>;

    /// Runs `rows`, and gives the likeliest token after the last.
    fn best_token(&mut self, rows: &[Row]) -> Result<u32>;

    /// Runs `rows` for their states after each of `depths`, which ascend and are less than the
    /// number of layers, and for `reads`. With no reads the pass stops at the last depth.
    fn states(&mut self, rows: &[Row], depths: &[usize], reads: &[Read]) -> Result<States>;
}

/// What a pass showed on its way.
pub(crate) struct States {
    /// The residual stream, as `[depth][row][hidden]`.
    pub hidden: Vec<Vec<f32>>,
    pub logits: Vec<f32>,
}

/// One token of a pass. The rows of a pass have consecutive slots.
#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub token: u32,
    pub slot: usize,
    /// Earlier slots that this row does not see: several continuations of one prompt share a pass
    /// by hiding from each other.
    pub gap: Range<usize>,
}

impl Row {
    /// The token's place in the text that it sees.
    pub(crate) fn position(&self) -> usize {
        self.slot - self.gap.len()
    }
}

/// A logit to compute: that of `token`, as what follows the row in `slot`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Read {
    pub slot: usize,
    pub token: u32,
}
