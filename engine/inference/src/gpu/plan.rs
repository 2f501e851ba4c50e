//! The dispatches of a pass over one cache, bound once and recorded for each probe.

use wgpu::{BindGroup, Buffer, ComputePass, ComputePipeline};

use super::Gpu;
use super::resident::{BLOCK, DeviceMatrix, THREADS, outputs_in_workgroup};
use crate::transformer::{Kernels, Projection, forward};

/// All the dispatches that a pass may need.
#[derive(Default)]
pub(super) struct Plan {
    /// In their order. The last is that of the output layer.
    pub dispatches: Vec<Dispatch>,
    /// For each layer, how many dispatches come before it.
    pub starts: Vec<usize>,
}

/// A pipeline with its buffers.
pub(super) struct Dispatch {
    pipeline: ComputePipeline,
    bindings: BindGroup,
    /// Which span it works on: that of all rows, or that of the rows that are read.
    span: usize,
    /// A tile of so many rows has `breadth` workgroups.
    tile: usize,
    breadth: usize,
    /// The size of the matrix that it reads.
    pub weight_bytes: u64,
}

impl Plan {
    /// `cache` has a buffer for each layer.
    pub(super) fn new(gpu: &Gpu, cache: &[Buffer]) -> Self {
        let mut planner = Planner { gpu, cache, plan: Self::default(), span: 0 };
        forward(&mut planner, cache.len());
        let Gpu { pipelines, parameters, scratch, .. } = gpu;
        let (head, breadth) = (&parameters.head, gpu.weights.config().vocabulary.div_ceil(BLOCK));
        planner.push(&pipelines.logits, breadth, Some((Projection::Qkv, head)), None, &[&scratch.logits]);
        planner.plan
    }
}

impl Dispatch {
    /// `rows` counts those of each span.
    pub(super) fn record(&self, pass: &mut ComputePass, rows: [usize; 2]) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bindings, &[]);
        pass.dispatch_workgroups(rows[self.span].div_ceil(self.tile) as u32, self.breadth as u32, 1);
    }

    pub(super) fn is_for_all_rows(&self) -> bool {
        self.span == 0
    }
}

/// A matrix, with the projection whose buffer holds its inputs.
type Fed<'a> = (Projection, &'a DeviceMatrix);

struct Planner<'a> {
    gpu: &'a Gpu,
    cache: &'a [Buffer],
    plan: Plan,
    span: usize,
}

impl<'a> Planner<'a> {
    /// A dispatch that may multiply by `matrix`, and may round its results for the `next` one.
    fn push(
        &mut self,
        pipeline: &ComputePipeline,
        breadth: usize,
        matrix: Option<Fed>,
        next: Option<Fed>,
        own: &[&Buffer],
    ) {
        let Gpu { context, pipelines, scratch, .. } = self.gpu;
        let inputs = |projection: Projection| &scratch.inputs[projection as usize];
        let product = matrix.map_or(Vec::new(), |(of, matrix)| vec![inputs(of), &matrix.panels, &matrix.scales]);
        let rounding = next.map_or(Vec::new(), |(of, matrix)| vec![&matrix.gain, inputs(of)]);
        self.plan.dispatches.push(Dispatch {
            pipeline: pipeline.clone(),
            bindings: context.bind(pipeline, [&[&scratch.spans[self.span]], &product, &rounding, own]),
            span: self.span,
            tile: if matrix.is_some() { pipelines.tile } else { 1 },
            breadth,
            weight_bytes: matrix.map_or(0, |(_, matrix)| matrix.panels.size() + matrix.scales.size()),
        });
    }

    /// The output layer stands where the queries of one more layer would.
    fn matrix(&self, layer: usize, projection: Projection) -> Option<Fed<'a>> {
        let parameters = &self.gpu.parameters;
        Some((projection, parameters.layers.get(layer).map_or(&parameters.head, |all| &all[projection as usize])))
    }
}

impl Kernels for Planner<'_> {
    fn embed(&mut self) {
        let Gpu { pipelines, scratch, weights, .. } = self.gpu;
        let breadth = weights.config().hidden.div_ceil(4 * THREADS);
        self.push(&pipelines.enter, breadth, None, self.matrix(0, Projection::Qkv), &[&scratch.residual]);
    }

    fn project(&mut self, layer: usize, projection: Projection) {
        let Gpu { pipelines, parameters, scratch, weights, .. } = self.gpu;
        let (next, own) = match projection {
            Projection::Qkv => {
                self.plan.starts.push(self.plan.dispatches.len());
                let extras = &parameters.layers[layer][projection as usize].extras;
                (None, vec![extras, &scratch.rows, &scratch.rope_table, &scratch.queries, &self.cache[layer]])
            }
            Projection::Output => (self.matrix(layer, Projection::GateUp), vec![&scratch.residual]),
            Projection::GateUp => (self.matrix(layer, Projection::Down), Vec::new()),
            Projection::Down => (self.matrix(layer + 1, Projection::Qkv), vec![&scratch.residual]),
        };
        let breadth = projection.outputs(weights.config()) / outputs_in_workgroup(projection, weights.config());
        self.push(&pipelines.projections[projection as usize], breadth, self.matrix(layer, projection), next, &own);
    }

    /// The projection has done it.
    fn store(&mut self, _layer: usize) {}

    fn attend(&mut self, layer: usize) {
        let Gpu { pipelines, scratch, weights, .. } = self.gpu;
        let config = weights.config();
        let breadth = config.kv_heads * (config.heads / config.kv_heads).div_ceil(4);
        let own = [&scratch.rows, &scratch.queries, &self.cache[layer]];
        self.push(&pipelines.attention, breadth, None, self.matrix(layer, Projection::Output), &own);
    }

    fn narrow(&mut self) -> bool {
        self.span = 1;
        true
    }
}
