//! The seam between probes and devices: a whole pass over new tokens, on one cache.

use std::ops::Range;

use half::f16;

use crate::weights::Weights;
use afsmc_engine_base::Result;

/// The fewest of the int8 output layer's best tokens that are scored again exactly.
const SHORTLIST: usize = 8;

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
/// on what is in the slots that it does not see.
pub(crate) trait Cache: Send {
    fn weights(&self) -> &Weights;

    /// Runs `rows`, of which there are some.
    fn run(&mut self, rows: &[Row], wanted: PassRequest) -> Result<PassOutput>;

    /// The first `slots` of a layer, all of which have been written, as `[slot][head][key, value][dimension]`.
    fn save(&self, layer: usize, slots: usize) -> Result<Vec<f16>>;

    /// Overwrites the first slots of a layer with what [`Cache::save`] gave, on any device.
    fn load(&mut self, layer: usize, saved: &[f16]) -> Result<()>;

    /// Runs `rows` for their keys and values alone.
    fn fill(&mut self, rows: &[Row]) -> Result<()> {
        self.logits(rows, &[]).map(drop)
    }

    /// Runs `rows`, and gives the logit for each of `reads`.
    fn logits(&mut self, rows: &[Row], reads: &[LogitRead]) -> Result<Vec<f32>> {
        Ok(self.states(rows, &[], reads)?.logits)
    }

    /// Runs `rows`, and gives the `count` likeliest tokens after the last, the best first.
    fn likeliest(&mut self, rows: &[Row], count: usize) -> Result<Vec<Scored>> {
        let shown =
            self.run(rows, PassRequest { depths: &[], first_read: rows.last().map(|row| row.slot), ranks: true })?;
        let shortlist = best_of((0..).zip(shown.rough_logits), count.max(SHORTLIST));
        let exact = |(token, _)| Ok((token, self.weights().logit(&shown.outputs[0], token)?));
        Ok(best_of(shortlist.into_iter().map(exact).collect::<Result<Vec<_>>>()?, count))
    }

    /// Runs `rows` for their states after each of `depths`, and for `reads`.
    fn states(&mut self, rows: &[Row], depths: &[usize], reads: &[LogitRead]) -> Result<States> {
        let first_read = reads.iter().map(|read| read.slot).min();
        let PassOutput { hidden, outputs, .. } = self.run(rows, PassRequest { depths, first_read, ranks: false })?;
        let logit = |read: &LogitRead| self.weights().logit(&outputs[read.slot - first_read.unwrap_or(0)], read.token);
        Ok(States { hidden, logits: reads.iter().map(logit).collect::<Result<_>>()? })
    }
}

/// What a pass is to show.
#[derive(Clone, Copy)]
pub(crate) struct PassRequest<'a> {
    /// Every row's state after so many layers. They ascend, and are less than the number of layers.
    pub depths: &'a [usize],
    /// The output of the rows from this slot on.
    pub first_read: Option<usize>,
    /// Every token's logit after the last row, which is the only one that is read.
    pub ranks: bool,
}

impl PassRequest<'_> {
    /// Where the pass stops, if it has depths and reads nothing.
    pub(crate) fn last_depth(self) -> Option<usize> {
        self.depths.last().copied().filter(|_| self.first_read.is_none())
    }

    /// How many of `rows` come before those that are read.
    pub(crate) fn first_read_among(self, rows: &[Row]) -> usize {
        rows.partition_point(|row| self.first_read.is_none_or(|first| row.slot < first))
    }
}

/// The answer to a [`PassRequest`].
pub(crate) struct PassOutput {
    /// The residual stream, as `[depth][row][hidden]`.
    pub hidden: Vec<Vec<f32>>,
    /// The last state of each row that is read, normalised.
    pub outputs: Vec<Vec<f32>>,
    /// From the int8 output layer.
    pub rough_logits: Vec<f32>,
}

impl PassOutput {
    pub(crate) fn new(wanted: PassRequest) -> Self {
        Self { hidden: vec![Vec::new(); wanted.depths.len()], outputs: Vec::new(), rough_logits: Vec::new() }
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
pub(crate) struct LogitRead {
    pub slot: usize,
    pub token: u32,
}

/// The kind of device to run on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Device {
    /// A real GPU if one can hold the model, or else the CPU.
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
    /// Lists of commands, each of which is waited for.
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
