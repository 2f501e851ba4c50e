//! The CPU back end: int8 products on mapped weights, with SIMD chosen at run time.

mod attention;
mod pass;
mod pool;
mod product;
mod quantize;
mod simd;
mod vector;

use std::sync::{Arc, Mutex, PoisonError};

use self::attention::Head;
use self::pass::{Observer, Pass, Workspace};
pub(crate) use self::pool::Pool;
pub(crate) use self::quantize::{PANEL, pack};
pub use self::simd::InstructionSet;
use self::simd::with_simd;
use self::vector::Grid;
use crate::backend::{Backend, Cache, Read, Row, States};
use crate::error::{EngineError, Result};
use crate::transformer::{Buffer, Projection, Rope, forward};
use crate::weights::{Table, Weights};

/// The most rows in a batch: enough to hide the weights' way from memory, and few enough for the
/// activations to stay in the cache.
const BATCH: usize = 144;

/// How many of the int8 output layer's best tokens are scored again exactly.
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
    fn shortlist(&self, state: &[f32]) -> Vec<u32> {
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
        let mut best = vec![(f32::NEG_INFINITY, 0); SHORTLIST];
        for (token, &logit) in (0..).zip(&logits[..self.weights.config().vocabulary]) {
            if logit > best[SHORTLIST - 1].0 {
                best.pop();
                best.insert(best.partition_point(|&(other, _)| other >= logit), (logit, token));
            }
        }
        best.into_iter().map(|(_, token)| token).collect()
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
        let space = &mut *cpu.space.lock().unwrap_or_else(PoisonError::into_inner);
        let live = 0..rows.len();
        cpu.pool.session(|| {
            with_simd!(cpu.pool.instructions(), |simd| {
                let mut pass = Pass { simd, cpu, space, cache, rows, embeddings, live, first_read, observer };
                forward(&mut pass, layers);
            });
        });
        let residual = &space.grids[Buffer::Residual as usize];
        Ok((first_read..rows.len()).map(|row| residual.row(row, Some(config.epsilon))).collect())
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

    fn best_token(&mut self, rows: &[Row]) -> Result<u32> {
        let state = &self.run(rows, rows[rows.len() - 1].slot)?[0];
        let mut best = (f32::NEG_INFINITY, None);
        for token in self.cpu.shortlist(state) {
            let logit = self.cpu.logit(state, token)?;
            if logit > best.0 {
                best = (logit, Some(token));
            }
        }
        best.1.ok_or(EngineError::NotFinite)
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
}
