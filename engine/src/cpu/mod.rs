//! The CPU back end: int8 products on mapped weights, with SIMD chosen at run time.

mod attention;
mod pass;
mod pool;
mod product;
mod quantize;
mod vector;

use std::sync::{Arc, Mutex, PoisonError};

use afsmc_simd::with_simd;
use half::f16;

use self::attention::Head;
use self::pass::{Observer, Pass, Workspace};
pub(crate) use self::pool::Pool;
pub(crate) use self::quantize::{PANEL, pack};
use self::vector::Grid;
use crate::backend::{Backend, Cache, Read, Row, Scored, States, best_of};
use crate::error::Result;
use crate::transformer::{Buffer, Projection, Rope, forward};
use crate::weights::{Table, Weights};

/// The most rows in a batch: enough to hide the weights' way from memory, and few enough for the
/// activations to stay in the cache.
const BATCH: usize = 144;

/// The fewest of the int8 output layer's best tokens that are scored again exactly.
const SHORTLIST: usize = 8;

/// A model on the CPU.
pub(crate) struct Cpu {
    weights: Arc<Weights>,
    pool: Arc<Pool>,
    rope: Rope,
    space: Mutex<Workspace>,
}

struct CpuCache {
    cpu: Arc<Cpu>,
    layers: Vec<Vec<Head>>,
}

impl Cpu {
    pub(crate) fn new(weights: impl Into<Arc<Weights>>, pool: Arc<Pool>) -> Arc<Self> {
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
            let mut observer = |layer, projection: Projection, grid: &Grid| {
                let normalised = projection.source() == Buffer::Residual;
                let epsilon = normalised.then_some(self.weights.config().epsilon);
                for row in 0..rows.len() {
                    see(layer, projection, grid.row(row, epsilon));
                }
            };
            cache.run_batch(rows, 0, self.weights.config().layers, Some(&mut observer))?;
        }
        Ok(())
    }

    /// The exact logit of `token`, given a state from [`CpuCache::run`].
    fn logit(&self, state: &[f32], token: u32) -> Result<f32> {
        let weights = self.weights.lookup(Table::Output, [token])?;
        let terms = state.iter().zip(self.weights.head().gain).zip(weights);
        Ok(terms.map(|((state, gain), weight)| state * gain * weight).sum())
    }

    /// The tokens that the int8 output layer ranks first.
    fn shortlist(&self, state: &[f32], count: usize) -> Vec<Scored> {
        let head = self.weights.head();
        let (mut input, mut output) = (Grid::default(), Grid::default());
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
        let logits: &[f32] = bytemuck::cast_slice(&output.lines);
        best_of((0..).zip(logits[..self.weights.config().vocabulary].iter().copied()), count.max(SHORTLIST))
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
        let layers = vec![vec![Head::default(); config.kv_heads]; config.layers];
        Self { cpu: cpu.clone(), layers }
    }

    /// Runs `rows`, and gives the final, normalised state of those from slot `first_read` on.
    fn run(&mut self, rows: &[Row], first_read: usize) -> Result<Vec<Vec<f32>>> {
        // Batches of one size, in whole tiles, leave no small one to pay for all the weights alone.
        let size = rows.len().div_ceil(rows.len().div_ceil(BATCH)).next_multiple_of(24);
        let mut states = Vec::new();
        for rows in rows.chunks(size) {
            let first_read = rows.partition_point(|row| row.slot < first_read);
            states.extend(self.run_batch(rows, first_read, self.layers.len(), None)?);
        }
        Ok(states)
    }

    fn run_batch(
        &mut self,
        rows: &[Row],
        first_read: usize,
        layers: usize,
        observer: Option<Observer>,
    ) -> Result<Vec<Vec<f32>>> {
        let (cpu, cache) = (&*self.cpu, self.layers.as_mut_slice());
        let config = cpu.weights.config();
        let embeddings = &cpu.weights.lookup(Table::Input, rows.iter().map(|row| row.token))?;
        let live = 0..rows.len();
        Ok(cpu.pool.session(|| {
            let space = &mut *cpu.space.lock().unwrap_or_else(PoisonError::into_inner);
            with_simd!(cpu.pool.instructions(), |simd| {
                let mut pass = Pass { simd, cpu, space, cache, rows, embeddings, live, first_read, observer };
                forward(&mut pass, layers);
            });
            let residual = &space.grids[Buffer::Residual as usize];
            (first_read..rows.len()).map(|row| residual.row(row, Some(config.epsilon))).collect()
        }))
    }
}

impl Cache for CpuCache {
    fn fill(&mut self, rows: &[Row]) -> Result<()> {
        self.run(rows, usize::MAX).map(drop)
    }

    fn logits(&mut self, rows: &[Row], reads: &[Read]) -> Result<Vec<f32>> {
        let first = reads.iter().map(|read| read.slot).min().unwrap_or(usize::MAX);
        let states = self.run(rows, first)?;
        reads.iter().map(|read| self.cpu.logit(&states[read.slot - first], read.token)).collect()
    }

    fn likeliest(&mut self, rows: &[Row], count: usize) -> Result<Vec<Scored>> {
        let state = &self.run(rows, rows[rows.len() - 1].slot)?[0];
        let exact = |(token, _)| Ok((token, self.cpu.logit(state, token)?));
        Ok(best_of(self.cpu.shortlist(state, count).into_iter().map(exact).collect::<Result<Vec<_>>>()?, count))
    }

    fn states(&mut self, rows: &[Row], depths: &[usize], reads: &[Read]) -> Result<States> {
        let first = reads.iter().map(|read| read.slot).min().unwrap_or(usize::MAX);
        let layers = depths.last().filter(|_| reads.is_empty()).map_or(self.layers.len(), |last| last + 1);
        let (mut hidden, mut outputs) = (vec![Vec::new(); depths.len()], Vec::new());
        for rows in rows.chunks(BATCH) {
            let mut observer = |layer, projection, grid: &Grid| {
                for (&depth, states) in depths.iter().zip(&mut hidden) {
                    if (layer, projection) == (depth, Projection::Qkv) {
                        states.extend((0..rows.len()).flat_map(|row| grid.row(row, None)));
                    }
                }
            };
            let first_read = rows.partition_point(|row| row.slot < first);
            outputs.extend(self.run_batch(rows, first_read, layers, Some(&mut observer))?);
        }
        let logits = reads.iter().map(|read| self.cpu.logit(&outputs[read.slot - first], read.token));
        Ok(States { hidden, logits: logits.collect::<Result<_>>()? })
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
