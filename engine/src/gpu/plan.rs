//! The dispatches of a pass over one cache, bound once and recorded for each probe.

use wgpu::{BindGroup, Buffer, ComputePass, ComputePipeline};

use super::Gpu;
use crate::cpu::PANEL;
use crate::transformer::Buffer::{Attended, Qkv, Residual};
use crate::transformer::{Kernels, Projection, forward};

/// Rows in a tile of the product kernel.
const TILE: usize = 8;

/// A pipeline with its buffers.
pub(super) struct Dispatch {
    pipeline: ComputePipeline,
    bindings: BindGroup,
}

impl Dispatch {
    pub(super) fn new(gpu: &Gpu, pipeline: &ComputePipeline, buffers: &[&Buffer]) -> Self {
        Self { pipeline: pipeline.clone(), bindings: gpu.context.bind(pipeline, buffers) }
    }

    pub(super) fn record(&self, pass: &mut ComputePass, x: usize, y: usize) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bindings, &[]);
        pass.dispatch_workgroups(x as u32, y as u32, 1);
    }
}

/// All layers' dispatches.
#[derive(Default)]
pub(super) struct Plan {
    /// Those for all rows, and then those for the rows that are read.
    stages: [Vec<(Dispatch, Grid)>; 2],
    /// For each layer, how many dispatches come before it.
    starts: Vec<usize>,
}

/// How a dispatch's workgroups follow from the number of rows.
#[derive(Clone, Copy)]
enum Grid {
    /// So many for each row.
    Rows(usize),
    /// So many for each tile of rows.
    Tiles(usize),
}

impl Plan {
    /// `cache` has a buffer for each layer.
    pub(super) fn new(gpu: &Gpu, cache: &[Buffer]) -> Self {
        let mut planner = Planner { gpu, cache, plan: Self::default(), stage: 0 };
        forward(&mut planner, gpu.config.layers);
        planner.plan
    }

    /// `rows` counts all rows, and those that are read.
    pub(super) fn record(&self, pass: &mut ComputePass, rows: [usize; 2]) {
        for (stage, rows) in self.stages.iter().zip(rows).filter(|&(_, rows)| rows > 0) {
            record_each(stage, pass, rows);
        }
    }

    /// Takes `rows` from the state after `from` layers, or else from their tokens, to that after `to`.
    pub(super) fn record_between(&self, pass: &mut ComputePass, rows: usize, from: Option<usize>, to: usize) {
        record_each(&self.stages[0][from.map_or(0, |from| self.starts[from])..self.starts[to]], pass, rows);
    }
}

fn record_each(dispatches: &[(Dispatch, Grid)], pass: &mut ComputePass, rows: usize) {
    for (dispatch, grid) in dispatches {
        match *grid {
            Grid::Rows(each) => dispatch.record(pass, each, rows),
            Grid::Tiles(each) => dispatch.record(pass, rows.div_ceil(TILE), each),
        }
    }
}

struct Planner<'a> {
    gpu: &'a Gpu,
    cache: &'a [Buffer],
    plan: Plan,
    stage: usize,
}

impl Planner<'_> {
    fn push(&mut self, pipeline: &ComputePipeline, grid: Grid, buffers: &[&Buffer]) {
        self.plan.stages[self.stage].push((Dispatch::new(self.gpu, pipeline, buffers), grid));
    }
}

impl Kernels for Planner<'_> {
    fn embed(&mut self) {
        let Gpu { pipelines, parameters, scratch, .. } = self.gpu;
        let buffers = [&scratch.rows, &parameters.input_table, scratch.of(Residual)];
        self.push(&pipelines.embed, Grid::Rows(1), &buffers);
    }

    fn project(&mut self, layer: usize, projection: Projection) {
        if projection == Projection::Qkv {
            self.plan.starts.push(self.plan.stages[0].len());
        }
        let Gpu { pipelines, parameters, scratch, config, .. } = self.gpu;
        let [quantize, product] = &pipelines.projections[projection as usize];
        let matrix = &parameters.layers[layer][projection as usize];
        let (source, target) = (scratch.of(projection.source()), scratch.of(projection.target()));
        let (span, words, factors) = (&scratch.spans[self.stage], &scratch.words, &scratch.factors);
        self.push(quantize, Grid::Rows(1), &[span, source, &matrix.gain, &scratch.rotated, words, factors]);
        let panels = Grid::Tiles(projection.outputs(config) / PANEL);
        self.push(product, panels, &[span, words, factors, &matrix.panels, &matrix.scales, target]);
    }

    fn store(&mut self, layer: usize) {
        let Gpu { pipelines, scratch, config, .. } = self.gpu;
        let buffers = [&scratch.rows, &scratch.turns, scratch.of(Qkv), &self.cache[layer]];
        self.push(&pipelines.store, Grid::Rows(config.kv_heads), &buffers);
    }

    fn attend(&mut self, layer: usize) {
        let Gpu { pipelines, scratch, config, .. } = self.gpu;
        let (span, cache) = (&scratch.spans[self.stage], &self.cache[layer]);
        let buffers = [span, &scratch.rows, &scratch.turns, scratch.of(Qkv), cache, scratch.of(Attended)];
        self.push(&pipelines.attention, Grid::Rows(config.heads), &buffers);
    }

    fn narrow(&mut self) -> bool {
        self.stage = 1;
        true
    }
}
