//! The CPU back end: int8 products on mapped weights, with SIMD chosen at run time.

mod attention;
mod pass;
pub(crate) mod product;
pub(crate) mod quantize;
pub(crate) mod vector;

use std::sync::{Arc, Mutex};

use afsmc_simd::{LANES, Line, with_simd};
use half::f16;

use self::attention::KvHead;
use self::pass::{Observer, Pass, Workspace};
pub(crate) use self::quantize::pack;
use self::vector::Activations;
use crate::backend::{PassOutput, Row};
use crate::pool::CpuPool;
use crate::shared_device::{Job, Passes, spans};
use crate::transformer::{Buffer, Projection, Rope, forward, normalise};
use crate::weights::{EmbeddingTable, Weights};
use afsmc_engine_base::Result;
use afsmc_engine_base::lock;

/// The most rows in a batch: enough to hide the weights' way from memory, and few enough for the
/// activations to stay in the cache.
const BATCH: usize = 144;

/// A model on the CPU.
pub(crate) struct Cpu {
    weights: Arc<Weights>,
    pool: Arc<CpuPool>,
    rope: Rope,
    space: Mutex<Workspace>,
}

/// `[layer][head]`
#[derive(Default)]
pub(crate) struct CpuSlots(Vec<Vec<KvHead>>);

impl Cpu {
    pub(crate) fn new(weights: impl Into<Arc<Weights>>, pool: Arc<CpuPool>) -> Self {
        let weights = weights.into();
        let rope = Rope::new(weights.config());
        Self { weights, pool, rope, space: Mutex::default() }
    }

    /// Runs `rows`, and shows `see` each row's input to each projection, after its norm.
    pub(crate) fn observe(&self, rows: &[Row], mut see: impl FnMut(usize, Projection, Vec<f32>) + Send) -> Result<()> {
        let config = self.weights.config();
        let (slots, layers) = (CpuSlots::default(), config.layers);
        let mut job = [Job { slots, rows: Vec::new(), layers, depths: Vec::new(), reads: Vec::new(), ranks: false }];
        for rows in rows.chunks(BATCH) {
            (job[0].rows, job[0].reads) = (rows.into(), (0..rows.len()).collect());
            self.pass(&mut job, &mut |layer, projection: Projection, buffer: &Activations| {
                let is_normalised = projection.source() == Buffer::Residual;
                for row in (0..rows.len()).map(|row| buffer.row(row)) {
                    see(layer, projection, if is_normalised { normalise(row, config.epsilon) } else { row });
                }
            })?;
        }
        Ok(())
    }

    /// Gives the last, normalised state of each row that is read.
    fn pass(&self, jobs: &mut [Job<CpuSlots>], observer: Observer) -> Result<Vec<Vec<f32>>> {
        let (config, layers, spans) = (self.weights.config(), jobs[0].layers, spans(jobs));
        let rows: Vec<Row> = jobs.iter().flat_map(|job| job.rows.iter().cloned()).collect();
        let reads = jobs.iter().zip(&spans).flat_map(|(job, span)| job.reads.iter().map(|read| span.start + read));
        let reads: &[usize] = &reads.collect::<Vec<_>>();
        let embeddings = &self.weights.lookup(EmbeddingTable::Input, rows.iter().map(|row| row.token))?;
        let caches = jobs.iter_mut().map(|job| self.heads(&mut job.slots)).zip(spans).collect();
        Ok(self.pool.session(|| {
            let space = &mut *lock(&self.space);
            with_simd!(self.pool.instructions(), |simd| {
                forward(&mut Pass { simd, cpu: self, space, caches, rows, embeddings, reads, observer }, layers);
            });
            let residual = &space.buffers[Buffer::Residual as usize];
            (0..reads.len()).map(|row| normalise(residual.row(row), config.epsilon)).collect()
        }))
    }

    fn heads<'a>(&self, slots: &'a mut CpuSlots) -> &'a mut [Vec<KvHead>] {
        let config = self.weights.config();
        slots.0.resize_with(config.layers, || vec![KvHead::default(); config.kv_heads]);
        &mut slots.0
    }

    /// Every token's logit after each of `states`, from the int8 output layer.
    fn rough_logits(&self, states: &[&Vec<f32>]) -> Vec<Vec<f32>> {
        if states.is_empty() {
            return Vec::new();
        }
        let (head, rows) = (self.weights.head(), 0..states.len());
        let (mut input, mut output) = (Activations::default(), Activations::default());
        input.reshape(states.len(), head.gain.len());
        for (row, state) in states.iter().enumerate() {
            let lines = input.lines[row..].iter_mut().step_by(input.stride);
            lines.zip(state.as_chunks::<LANES>().0).for_each(|(line, &values)| *line = Line(values));
        }
        output.reshape(states.len(), head.scales.len());
        let mut quads = quantize::Quads::default();
        self.pool.session(|| {
            with_simd!(self.pool.instructions(), |simd| {
                let on = (simd, &*self.pool);
                quads.fill(on, &input, rows.clone(), head.gain, None);
                product::multiply(on, &quads, head, (&mut output, Buffer::Qkv), rows.clone());
            });
        });
        let mut logits: Vec<_> = rows.map(|row| output.row(row)).collect();
        logits.iter_mut().for_each(|row| row.truncate(self.weights.config().vocabulary));
        logits
    }
}

impl Passes for Cpu {
    type Slots = CpuSlots;

    fn describe(&self) -> String {
        self.pool.describe()
    }

    fn weights(&self) -> &Weights {
        &self.weights
    }

    fn capacity(&self, _end: usize) -> usize {
        BATCH
    }

    fn run(&self, jobs: &mut [Job<CpuSlots>]) -> Result<Vec<PassOutput>> {
        let mut shown: Vec<_> = jobs.iter().map(|job| PassOutput::new(job.depths.len())).collect();
        let wanted: Vec<_> = jobs.iter().map(|job| job.depths.clone()).zip(spans(jobs)).collect();
        let outputs = self.pass(jobs, &mut |layer, projection, buffer: &Activations| {
            for ((depths, rows), shown) in wanted.iter().zip(&mut shown).filter(|_| projection == Projection::Qkv) {
                for (_, states) in depths.iter().zip(&mut shown.hidden).filter(|&(&depth, _)| depth == layer) {
                    rows.clone().for_each(|row| states.extend(buffer.row(row)));
                }
            }
        })?;
        let ranks = jobs.iter().flat_map(|job| job.reads.iter().map(|_| job.ranks));
        let ranked: Vec<_> = outputs.iter().zip(ranks).filter_map(|(output, ranks)| ranks.then_some(output)).collect();
        let (mut logits, mut outputs) = (self.rough_logits(&ranked).into_iter(), outputs.into_iter());
        for (job, shown) in jobs.iter().zip(&mut shown) {
            shown.outputs.extend(outputs.by_ref().take(job.reads.len()));
            shown.rough_logits.extend(logits.by_ref().take(job.ranked().len()));
        }
        Ok(shown)
    }

    fn save(&self, slots: &CpuSlots, layer: usize, count: usize) -> Result<Vec<f16>> {
        let config = self.weights.config();
        let mut saved = vec![f16::ZERO; count * 2 * config.kv_width()];
        for (index, entry) in saved.chunks_mut(2 * config.head_dim).enumerate() {
            slots.0[layer][index % config.kv_heads].save(index / config.kv_heads, entry);
        }
        Ok(saved)
    }

    fn load(&self, slots: &mut CpuSlots, layer: usize, saved: &[f16]) -> Result<()> {
        let (config, heads) = (self.weights.config(), &mut self.heads(slots)[layer]);
        for (index, entry) in saved.chunks(2 * config.head_dim).enumerate() {
            heads[index % config.kv_heads].load(index / config.kv_heads, entry);
        }
        Ok(())
    }
}
