//! The seam between probes and devices: a whole pass over new tokens, on one cache.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;

use half::f16;

use crate::weights::{EmbeddingTable, Weights};
use afsmc_engine_base::Result;

/// The fewest of the int8 output layer's best tokens that are scored again exactly.
const SHORTLIST: usize = 8;
/// The most rows of a pass that get a logit for every token.
pub(crate) const MOST_RANKED: usize = 32;

/// A device that holds a model's weights.
pub(crate) trait Backend: Send + Sync {
    /// Names the device for people.
    fn describe(&self) -> String;

    /// An empty cache over the shared weights.
    fn new_cache(&self) -> Box<dyn Cache>;

    fn gpu_work(&self) -> Option<GpuWork> {
        None
    }
}

/// The keys and values of earlier tokens, a slot each.
///
/// A pass overwrites the slots that it names and leaves the others, so rolling back is only a matter
/// of not looking at some. A row's results depend neither on which other rows share its pass, nor
/// on the slots that it does not see: not on what is in them, and not on how many they are.
pub(crate) trait Cache: Send {
    fn weights(&self) -> &Weights;

    /// The most rows that share a pass.
    fn capacity(&self) -> usize;

    /// Runs `rows`, of which there are some.
    fn run(&mut self, rows: &[Row], wanted: PassRequest) -> Result<PassOutput>;

    /// The first `slots` of a layer, all of which have been written, as `[slot][head][key, value][dimension]`.
    fn save(&self, layer: usize, slots: usize) -> Result<Vec<f16>>;

    /// Overwrites the first slots of a layer with what [`Cache::save`] gave, on any device.
    fn load(&mut self, layer: usize, saved: &[f16]) -> Result<()>;

    /// Says that only the first `slots` are still needed.
    fn truncate(&mut self, slots: usize);

    /// Runs `rows` for their keys and values alone.
    fn fill(&mut self, rows: &[Row]) -> Result<()> {
        self.states(rows, &[], &[]).map(drop)
    }

    /// Runs `rows`, and gives the `count` likeliest tokens after each of `reads`, the best first.
    fn likeliest(&mut self, rows: &[Row], reads: &[usize], count: usize) -> Result<Vec<Vec<Scored>>> {
        let shown = self.run(rows, PassRequest { depths: &[], reads, ranks: true })?;
        let mut exact = ExactLogits::new(self.weights());
        let rank = |(rough, output): (Vec<f32>, &Vec<f32>)| {
            let shortlist = best_of((0..).zip(rough), count.max(SHORTLIST));
            let scored = shortlist.into_iter().map(|(token, _)| Ok((token, exact.logit(output, token)?)));
            Ok(best_of(scored.collect::<Result<Vec<_>>>()?, count))
        };
        shown.rough_logits.into_iter().zip(&shown.outputs).map(rank).collect()
    }

    /// Runs `rows` for their states after each of `depths`, and for `logits`.
    fn states(&mut self, rows: &[Row], depths: &[usize], logits: &[LogitRead]) -> Result<States> {
        let mut reads: Vec<usize> = logits.iter().map(|read| read.row).collect();
        reads.sort_unstable();
        reads.dedup();
        let PassOutput { hidden, outputs, .. } = self.run(rows, PassRequest { depths, reads: &reads, ranks: false })?;
        let mut exact = ExactLogits::new(self.weights());
        let logit = |read: &LogitRead| exact.logit(&outputs[reads.partition_point(|&row| row < read.row)], read.token);
        Ok(States { hidden, logits: logits.iter().map(logit).collect::<Result<_>>()? })
    }
}

/// The output layer in half precision. The prompts of a batch ask about the same tokens, so each is read once.
struct ExactLogits<'a> {
    weights: &'a Weights,
    tokens: HashMap<u32, Vec<f32>>,
}

impl<'a> ExactLogits<'a> {
    fn new(weights: &'a Weights) -> Self {
        Self { weights, tokens: HashMap::new() }
    }

    /// The logit of `token` after the last, normalised `state`.
    fn logit(&mut self, state: &[f32], token: u32) -> Result<f32> {
        let row = match self.tokens.entry(token) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(self.weights.lookup(EmbeddingTable::Output, [token])?),
        };
        let terms = state.iter().zip(self.weights.head().gain).zip(&*row);
        Ok(terms.map(|((state, gain), weight)| state * gain * weight).sum())
    }
}

/// What a pass is to show.
#[derive(Clone, Copy)]
pub(crate) struct PassRequest<'a> {
    /// Every row's state after so many layers. They ascend, and are less than the number of layers.
    pub depths: &'a [usize],
    /// The output of these rows, which ascend.
    pub reads: &'a [usize],
    /// Every token's logit after each of those, of which there are at most [`MOST_RANKED`].
    pub ranks: bool,
}

impl PassRequest<'_> {
    /// Where the pass stops, if it has depths and reads nothing.
    pub(crate) fn last_depth(self) -> Option<usize> {
        self.depths.last().copied().filter(|_| self.reads.is_empty())
    }
}

/// The answer to a [`PassRequest`].
pub(crate) struct PassOutput {
    /// The residual stream, as `[depth][row][hidden]`.
    pub hidden: Vec<Vec<f32>>,
    /// The last state of each row that is read, normalised.
    pub outputs: Vec<Vec<f32>>,
    /// For each of those, from the int8 output layer.
    pub rough_logits: Vec<Vec<f32>>,
}

impl PassOutput {
    pub(crate) fn new(depths: usize) -> Self {
        Self { hidden: vec![Vec::new(); depths], outputs: Vec::new(), rough_logits: Vec::new() }
    }

    /// Adds that of later rows.
    pub(crate) fn append(&mut self, later: Self) {
        self.hidden.iter_mut().zip(later.hidden).for_each(|(all, new)| all.extend(new));
        self.outputs.extend(later.outputs);
        self.rough_logits.extend(later.rough_logits);
    }
}

/// A token with its logit.
pub(crate) type Scored = (u32, f32);

/// The `count` largest of `scores`, the largest first. Of equal ones the earlier wins.
fn best_of(scores: impl IntoIterator<Item = Scored>, count: usize) -> Vec<Scored> {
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
pub struct States {
    /// The residual stream, as `[depth][row][hidden]`.
    pub hidden: Vec<Vec<f32>>,
    /// Those that were asked for.
    pub logits: Vec<f32>,
}

/// One token of a pass. The ends of a pass's rows do not fall.
#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub token: u32,
    pub slot: usize,
    /// What its key and its queries are turned by. Only the distances between positions matter.
    pub position: usize,
    /// It sees the slots before this one, its own among them, but for those in `gaps`.
    pub end: usize,
    /// In ascending order: what a ring has evicted, other prompts, and other continuations of its own.
    pub gaps: [Range<usize>; 3],
}

impl Row {
    /// A token that sees all the slots before its own.
    pub(crate) fn plain(token: u32, slot: usize) -> Self {
        Self { token, slot, position: slot, end: slot + 1, gaps: [0..0, 0..0, 0..0] }
    }

    /// The runs of slots that it sees, in ascending order.
    pub(crate) fn seen(&self) -> impl Iterator<Item = Range<usize>> {
        let gaps = self.gaps.iter().filter(|gap| !gap.is_empty()).cloned().chain(std::iter::once(self.end..self.end));
        gaps.scan(0, |start, gap| Some(std::mem::replace(start, gap.end)..gap.start)).filter(|run| !run.is_empty())
    }
}

/// A logit to compute: that of `token`, as what follows one of the pass's rows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LogitRead {
    pub row: usize,
    pub token: u32,
}

/// The kind of device to run on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Device {
    /// A real GPU if one can hold the model and is clearly quicker with it, or else the CPU.
    #[default]
    Auto,
    /// The CPU kernels.
    Cpu,
    /// Any wgpu adapter, a software one too.
    Gpu,
}

/// What a model's passes have asked of its GPU so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GpuWork {
    /// Passes, each of which is waited for once.
    pub passes: u64,
    /// Lists of commands. The device works on one while the next is recorded.
    pub submits: u64,
    /// Launches of a kernel.
    pub dispatches: u64,
    /// Bytes to the device.
    pub sent: u64,
    /// Bytes from the device.
    pub received: u64,
    /// Bytes of weights that the kernels have read, counting each matrix once a dispatch.
    pub weights: u64,
}

impl std::ops::AddAssign for GpuWork {
    fn add_assign(&mut self, more: Self) {
        self.passes += more.passes;
        self.submits += more.submits;
        self.dispatches += more.dispatches;
        self.sent += more.sent;
        self.received += more.received;
        self.weights += more.weights;
    }
}
