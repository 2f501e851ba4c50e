//! The transformer's steps on the GPU, for the jobs of one pass.

use std::ops::Range;

use afsmc_engine_base::Result;
use afsmc_shaders::{Kernel, TALLEST_TILE};
use bytemuck::cast_slice;
use wgpu::Buffer;

use super::{GpuDecoder, State};
use crate::backend::PassOutput;
use crate::config::DecoderConfig;
use crate::gpu::matrix::interleave;
use crate::gpu::recorder::{Bound, Recorder, heads_outputs};
use crate::gpu::scratch::Role;
use crate::gpu::tiling::RANKING;
use crate::gpu::views::Views;
use crate::shared_device::{Job, spans};
use crate::transformer::{self, Kernels, Projection, Rope, forward, normalise};

/// The angles of recent positions. Working them out for every row would keep a large card waiting.
pub(super) struct Angles {
    rope: Rope,
    width: usize,
    /// A position has one place here.
    known: Vec<(usize, Vec<f32>)>,
}

struct Pass<'a> {
    decoder: &'a GpuDecoder,
    recorder: Recorder<'a>,
    cache: &'a [Buffer],
    jobs: &'a [Job<Vec<u32>>],
    spans: &'a [Range<usize>],
    /// For each job and depth, where its states are read back.
    hidden: Vec<Vec<Range<usize>>>,
}

impl Angles {
    pub(super) fn new(config: &DecoderConfig) -> Self {
        Self { rope: Rope::new(config), width: config.head_dim, known: vec![(usize::MAX, Vec::new()); 8192] }
    }

    fn of(&mut self, position: usize) -> &[f32] {
        let place = position % self.known.len();
        if self.known[place].0 != position {
            let mut angles = vec![0.0; self.width];
            self.rope.fill(position, &mut angles);
            self.known[place] = (position, interleave(&angles, self.width).collect());
        }
        &self.known[place].1
    }
}

pub(super) fn run(decoder: &GpuDecoder, state: &mut State, jobs: &[Job<Vec<u32>>]) -> Result<Vec<PassOutput>> {
    let (config, spans) = (decoder.weights.config(), &spans(jobs));
    let (hidden, head) = (config.hidden, 4 * config.layers);
    let tokens = decoder.network.matrices[head].product.outputs;
    let State { scratch, pool, angles: known } = state;

    let (mut views, mut embeddings, mut angles) = (Views::new(&decoder.network.shape), Vec::new(), Vec::new());
    for job in jobs {
        views.add_cache(&job.rows, &job.slots);
        for row in &job.rows {
            embeddings.extend_from_slice(decoder.weights.embedding(row.token));
            angles.extend_from_slice(known.of(row.position));
        }
    }
    let ranked: usize = jobs.iter().map(|job| job.ranked().len()).sum();
    let states: usize = jobs.iter().map(|job| job.depths.len() * job.rows.len() + job.reads.len()).sum();
    let unfinished = if decoder.head_norms.is_empty() { 0 } else { transformer::Buffer::Qkv.width(config) };
    let sizes = [
        (Role::Inner, 4 * unfinished * views.rows.len().next_multiple_of(TALLEST_TILE)),
        (Role::Ranked, 4 * ranked * hidden),
        (Role::Logits, 4 * ranked.next_multiple_of(RANKING.size()[0]) * tokens),
        (Role::Readback, 4 * (states * hidden + ranked * tokens)),
    ];
    let contents = [(Role::Embeddings, &embeddings[..]), (Role::Angles, cast_slice(&angles))];
    let recorder = Recorder::new(&decoder.network, scratch, views, &sizes, &contents)?;
    let mut pass = Pass { decoder, recorder, cache: &pool.layers, jobs, spans, hidden: vec![Vec::new(); jobs.len()] };
    forward(&mut pass, jobs[0].layers);

    let Pass { mut recorder, hidden: depths, .. } = pass;
    let rows = |of: fn(&Job<Vec<u32>>) -> &[usize]| {
        jobs.iter().zip(spans).flat_map(move |(job, span)| of(job).iter().map(|read| span.start + read))
    };
    for (place, row) in rows(Job::ranked).enumerate() {
        recorder.copy(Role::Residual, row * hidden..(row + 1) * hidden, Role::Ranked, place * hidden);
    }
    let mut logits = 0..0;
    if ranked > 0 {
        recorder.multiply_rows(head, (ranked, RANKING), Role::Ranked, &[Bound::Scratch(Role::Logits)]);
        logits = recorder.read(Role::Logits, 0..ranked * tokens);
    }
    let reads: Vec<usize> = rows(|job| &job.reads).collect();
    let runs = reads.chunk_by(|row, next| row + 1 == *next);
    let outputs: Vec<_> =
        runs.map(|run| recorder.read(Role::Residual, run[0] * hidden..(run[0] + run.len()) * hidden)).collect();
    let floats = recorder.finish()?;

    let outputs = outputs.into_iter().flat_map(|place| floats[place].chunks(hidden));
    let mut outputs = outputs.map(|state| normalise(state.into(), config.epsilon));
    let mut logits = floats[logits].chunks(tokens).map(|row| row[..config.vocabulary].into());
    let shown = jobs.iter().zip(depths).map(|(job, depths)| PassOutput {
        hidden: depths.into_iter().map(|place| floats[place].into()).collect(),
        outputs: outputs.by_ref().take(job.reads.len()).collect(),
        rough_logits: logits.by_ref().take(job.ranked().len()).collect(),
    });
    Ok(shown.collect())
}

impl Kernels for Pass<'_> {
    fn embed(&mut self) {
        self.recorder.run(Kernel::Widen, 0, &[Bound::Scratch(Role::Embeddings)], &[Bound::Scratch(Role::Residual)]);
    }

    fn project(&mut self, layer: usize, projection: Projection) {
        if projection == Projection::Qkv {
            self.recorder.begin_layer(layer);
            let width = self.decoder.network.shape.hidden;
            for ((job, span), places) in self.jobs.iter().zip(self.spans).zip(&mut self.hidden) {
                for _ in job.depths.iter().filter(|&&depth| depth == layer) {
                    places.push(self.recorder.read(Role::Residual, span.start * width..span.end * width));
                }
            }
        }
        let source = match projection.source() {
            transformer::Buffer::Residual => Role::Residual,
            transformer::Buffer::Attended => Role::Attended,
            transformer::Buffer::Qkv | transformer::Buffer::Inner => Role::Inner,
        };
        self.recorder.multiply(4 * layer + projection as usize, source, Bound::Other(&self.cache[layer]));
    }

    /// Without norms, the projection has done it.
    fn store(&mut self, layer: usize) {
        if let Some(norms) = self.decoder.head_norms.get(layer) {
            let (inputs, cache) =
                ([Bound::Scratch(Role::Inner), Bound::Other(norms)], Bound::Other(&self.cache[layer]));
            self.recorder.run(Kernel::HeadNorms, layer, &inputs, &heads_outputs(cache));
        }
    }

    fn attend(&mut self, layer: usize) {
        // There are no biases, so any buffer will do.
        self.recorder.attend(layer, Bound::Other(&self.cache[layer]), Bound::Scratch(Role::Angles));
    }

    /// All rows go on. Gathering those that are read would cost more than it saves of one layer.
    fn narrow(&mut self) -> bool {
        self.jobs.iter().any(|job| !job.reads.is_empty())
    }
}
