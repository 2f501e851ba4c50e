//! The CPU back end: int8 products on mapped weights, with SIMD chosen at run time.

mod attention;
mod pass;
pub(crate) mod product;
pub(crate) mod quantize;
pub(crate) mod vector;

use std::sync::{Arc, Mutex};

use afsmc_simd::with_simd;
use half::f16;

use self::attention::KvHead;
use self::pass::{Observer, Pass, Workspace};
pub(crate) use self::quantize::pack;
use self::vector::Activations;
use crate::backend::{Backend, Cache, PassOutput, PassRequest, Row};
use crate::pool::CpuPool;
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

struct CpuCache {
    cpu: Arc<Cpu>,
    layers: Vec<Vec<KvHead>>,
}

impl Cpu {
    pub(crate) fn new(weights: impl Into<Arc<Weights>>, pool: Arc<CpuPool>) -> Arc<Self> {
        let weights = weights.into();
        let rope = Rope::new(weights.config());
        Arc::new(Self { weights, pool, rope, space: Mutex::default() })
    }

    /// Runs `rows`, and shows `see` each row's input to each projection, after its norm.
    pub(crate) fn observe(
        self: &Arc<Self>,
        rows: &[Row],
        mut see: impl FnMut(usize, Projection, Vec<f32>) + Send,
    ) -> Result<()> {
        let mut cache = CpuCache::new(self);
        for rows in rows.chunks(BATCH) {
            let mut observer = |layer, projection: Projection, buffer: &Activations| {
                let (is_normalised, epsilon) = (projection.source() == Buffer::Residual, self.weights.config().epsilon);
                for row in (0..rows.len()).map(|row| buffer.row(row)) {
                    see(layer, projection, if is_normalised { normalise(row, epsilon) } else { row });
                }
            };
            cache.run_batch(rows, 0, self.weights.config().layers, &mut observer)?;
        }
        Ok(())
    }

    /// Every token's logit after `state`, from the int8 output layer.
    fn rough_logits(&self, state: &[f32]) -> Vec<f32> {
        let head = self.weights.head();
        let (mut input, mut output) = (Activations::default(), Activations::default());
        input.reshape(1, state.len());
        bytemuck::cast_slice_mut(&mut input.lines).copy_from_slice(state);
        output.reshape(1, head.scales.len());
        let mut quads = quantize::Quads::default();
        self.pool.session(|| {
            with_simd!(self.pool.instructions(), |simd| {
                let on = (simd, &*self.pool);
                quads.fill(on, &input, 0..1, head.gain, None);
                product::multiply(on, &quads, head, (&mut output, Buffer::Qkv), 0..1);
            });
        });
        bytemuck::cast_slice(&output.lines)[..self.weights.config().vocabulary].into()
    }
}

impl Backend for Arc<Cpu> {
    fn describe(&self) -> String {
        format!("CPU ({}, {} threads)", self.pool.instructions().name(), self.pool.threads())
    }

    fn new_cache(&self) -> Box<dyn Cache> {
        Box::new(CpuCache::new(self))
    }
}

impl CpuCache {
    fn new(cpu: &Arc<Cpu>) -> Self {
        let config = cpu.weights.config();
        let layers = vec![vec![KvHead::default(); config.kv_heads]; config.layers];
        Self { cpu: cpu.clone(), layers }
    }

    /// Runs `rows`, and gives the last, normalised state of those from `first_read` on.
    fn run_batch(
        &mut self,
        rows: &[Row],
        first_read: usize,
        layers: usize,
        observer: Observer,
    ) -> Result<Vec<Vec<f32>>> {
        let (cpu, cache) = (&*self.cpu, self.layers.as_mut_slice());
        let config = cpu.weights.config();
        let embeddings = &cpu.weights.lookup(EmbeddingTable::Input, rows.iter().map(|row| row.token))?;
        let live = 0..rows.len();
        Ok(cpu.pool.session(|| {
            let space = &mut *lock(&cpu.space);
            with_simd!(cpu.pool.instructions(), |simd| {
                let mut pass = Pass { simd, cpu, space, cache, rows, embeddings, live, first_read, observer };
                forward(&mut pass, layers);
            });
            let residual = &space.buffers[Buffer::Residual as usize];
            (first_read..rows.len()).map(|row| normalise(residual.row(row), config.epsilon)).collect()
        }))
    }
}

impl Cache for CpuCache {
    fn weights(&self) -> &Weights {
        &self.cpu.weights
    }

    fn run(&mut self, rows: &[Row], wanted: PassRequest) -> Result<PassOutput> {
        let layers = wanted.last_depth().map_or(self.layers.len(), |depth| depth + 1);
        // Batches of one size, in whole tiles, leave no small one to pay for all the weights alone.
        let size = rows.len().div_ceil(rows.len().div_ceil(BATCH)).next_multiple_of(24);
        let mut shown = PassOutput::new(wanted);
        for rows in rows.chunks(size) {
            let mut observer = |layer, projection, buffer: &Activations| {
                for (&depth, states) in wanted.depths.iter().zip(&mut shown.hidden) {
                    if (layer, projection) == (depth, Projection::Qkv) {
                        (0..rows.len()).for_each(|row| states.extend(buffer.row(row)));
                    }
                }
            };
            shown.outputs.extend(self.run_batch(rows, wanted.first_read_among(rows), layers, &mut observer)?);
        }
        if wanted.ranks {
            shown.rough_logits = self.cpu.rough_logits(&shown.outputs[0]);
        }
        Ok(shown)
    }

    fn save(&self, layer: usize, slots: usize) -> Result<Vec<f16>> {
        let (config, heads) = (self.cpu.weights.config(), &self.layers[layer]);
        let mut saved = vec![f16::ZERO; slots * 2 * config.kv_width()];
        for (index, entry) in saved.chunks_mut(2 * config.head_dim).enumerate() {
            heads[index % heads.len()].save(index / heads.len(), entry);
        }
        Ok(saved)
    }

    fn load(&mut self, layer: usize, saved: &[f16]) -> Result<()> {
        let config = self.cpu.weights.config();
        for (index, entry) in saved.chunks(2 * config.head_dim).enumerate() {
            self.layers[layer][index % config.kv_heads].load(index / config.kv_heads, entry);
        }
        Ok(())
    }
}
