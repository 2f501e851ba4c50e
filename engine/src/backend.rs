//! The seam between probes and devices: a whole pass over new tokens, on one cache.

use std::ops::Range;

use half::f16;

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
/// A pass overwrites the slots that it names and leaves the others, so rolling back is only a matter
/// of not looking at some. A row's results depend neither on which other rows share its pass, nor
/// on what is in the slots that it does not see.
pub(crate) trait Cache: Send {
    /// Runs `rows` for their keys and values alone.
    fn fill(&mut self, rows: &[Row]) -> Result<()>;

    /// Runs `rows`, and gives the logit for each of `reads`.
    fn logits(&mut self, rows: &[Row], reads: &[Read]) -> Result<Vec<f32>>;

    /// Runs `rows`, and gives the `count` likeliest tokens after the last, the best first.
    fn likeliest(&mut self, rows: &[Row], count: usize) -> Result<Vec<Scored>>;

    /// Runs `rows` for their states after each of `depths`, which ascend and are less than the
    /// number of layers, and for `reads`. With no reads the pass stops at the last depth.
    fn states(&mut self, rows: &[Row], depths: &[usize], reads: &[Read]) -> Result<States>;

    /// The first `slots` of a layer, all of which have been written, as `[slot][head][key, value][dimension]`.
    fn save(&self, layer: usize, slots: usize) -> Result<Vec<f16>>;

    /// Overwrites the first slots of a layer with what [`Cache::save`] gave, on any device.
    fn load(&mut self, layer: usize, saved: &[f16]) -> Result<()>;
}

/// A token with its logit.
pub(crate) type Scored = (u32, f32);

/// The `count` largest of `scores`, the largest first. Of equal ones the earlier wins.
pub(crate) fn best_of(scores: impl IntoIterator<Item = Scored>, count: usize) -> Vec<Scored> {
    let (mut best, mut bar) = (Vec::with_capacity(count + 1), f32::NEG_INFINITY);
    for (token, logit) in scores {
        if logit > bar {
            best.insert(best.partition_point(|&(_, other)| other >= logit), (token, logit));
            best.truncate(count);
            bar = best.get(count - 1).map_or(bar, |&(_, least)| least);
        }
    }
    best
}

/// What a pass showed on its way.
pub(crate) struct States {
    /// The residual stream, as `[depth][row][hidden]`.
    pub hidden: Vec<Vec<f32>>,
    pub logits: Vec<f32>,
}

/// One token of a pass. The rows of a pass have consecutive slots, and their ends do not fall.
#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub token: u32,
    pub slot: usize,
    /// What its key and its queries are turned by. Only the distances between positions matter.
    pub position: usize,
    /// It sees the slots before this one, its own among them, but for those in `gaps`.
    pub end: usize,
    /// In ascending order: what a ring has evicted, and other continuations of the same prompt.
    pub gaps: [Range<usize>; 2],
}

impl Row {
    /// A token that sees all the slots before its own.
    pub(crate) fn plain(token: u32, slot: usize) -> Self {
        Self { token, slot, position: slot, end: slot + 1, gaps: [0..0, 0..0] }
    }
}

/// A logit to compute: that of `token`, as what follows the row in `slot`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Read {
    pub slot: usize,
    pub token: u32,
}
