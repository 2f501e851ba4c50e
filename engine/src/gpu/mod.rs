//! The wgpu back end. Weights and caches stay on the device; a probe is one submit and one readback.

mod context;
mod plan;
mod resident;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytemuck::cast_slice;
use half::f16;
use wgpu::{Buffer, BufferUsages, CommandEncoder, ComputePass};

use self::context::Context;
use self::plan::{Dispatch, Plan};
use self::resident::{BATCH, Parameters, Pipelines, Scratch};
use crate::backend::{Backend, Cache, Read, Row, Scored, States, best_of};
use crate::config::Config;
use crate::error::Result;
use crate::transformer::Buffer::Residual;
use crate::transformer::Rope;
use crate::weights::Weights;

/// The width of the grid that covers the vocabulary: one dimension holds only 65,535 workgroups.
const GRID_WIDTH: usize = 1024;

/// A model on a wgpu device.
pub(crate) struct Gpu {
    context: Context,
    config: Config,
    rope: Rope,
    parameters: Parameters,
    pipelines: Pipelines,
    scratch: Scratch,
    /// One pass at a time has the scratch buffers.
    turn: Mutex<()>,
}

struct GpuCache {
    gpu: Arc<Gpu>,
    layers: Vec<Buffer>,
    slots: usize,
    plan: Plan,
    logits: Dispatch,
    every_logit: Dispatch,
}

impl Gpu {
    /// Copies `weights` to the best adapter, which is a software one only if `allow_software`.
    pub(crate) fn new(weights: &Weights, allow_software: bool) -> Result<Arc<Self>> {
        let (context, config) = (Context::open(allow_software)?, weights.config());
        Ok(Arc::new(Self {
            pipelines: Pipelines::new(&context, config)?,
            scratch: Scratch::new(&context, config)?,
            parameters: Parameters::upload(&context, weights)?,
            rope: Rope::new(config),
            config: config.clone(),
            turn: Mutex::new(()),
            context,
        }))
    }

    fn take_turn(&self) -> MutexGuard<'_, ()> {
        self.turn.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Tells the kernels about `rows`, and about the `reads` among them. Gives the first row read.
    fn describe_batch(&self, rows: &[Row], reads: &[Read]) -> usize {
        let write = |buffer, bytes: &[u8]| self.context.queue.write_buffer(buffer, 0, bytes);
        let fields = |Row { token, slot, end, gaps: [a, b], .. }: &Row| {
            [*token as usize, *slot, end - a.len() - b.len(), a.start, a.len(), b.start, b.len()]
                .map(|field| field as u32)
        };
        write(&self.scratch.rows, cast_slice(&rows.iter().map(fields).collect::<Vec<_>>()));

        let mut turns = vec![0.0; rows.len() * self.config.head_dim];
        for (turn, row) in turns.chunks_mut(self.config.head_dim).zip(rows) {
            self.rope.fill(row.position, turn);
        }
        write(&self.scratch.turns, cast_slice(&turns));

        let place = |read: &Read| [(read.slot - rows[0].slot) as u32, read.token];
        let reads: Vec<_> = reads.iter().map(place).collect();
        write(&self.scratch.reads, cast_slice(&reads));

        let end = rows.len() as u32;
        let first_read = reads.iter().map(|&[row, _]| row).fold(end, u32::min);
        write(&self.scratch.spans[0], cast_slice(&[0, end]));
        write(&self.scratch.spans[1], cast_slice(&[first_read, end]));
        first_read as usize
    }
}

impl Backend for Arc<Gpu> {
    fn describe(&self) -> String {
        self.context.name.clone()
    }

    fn new_cache(&self) -> Box<dyn Cache> {
        let Gpu { pipelines, parameters, scratch, .. } = &**self;
        let (gain, table) = (&parameters.final_gain, &parameters.output_table);
        let output = [&scratch.reads, scratch.of(Residual), gain, table, &scratch.logits];
        Box::new(GpuCache {
            gpu: self.clone(),
            layers: Vec::new(),
            slots: 0,
            plan: Plan::default(),
            logits: Dispatch::new(self, &pipelines.logits, &output),
            every_logit: Dispatch::new(self, &pipelines.every_logit, &output),
        })
    }
}

impl GpuCache {
    fn reserve(&mut self, rows: &[Row]) -> Result<()> {
        self.grow(rows.last().map_or(0, |row| row.end))
    }

    /// Grows the cache to hold `needed` slots: by doubling, but a ring's spare slots do not double it.
    fn grow(&mut self, needed: usize) -> Result<()> {
        if needed <= self.slots {
            return Ok(());
        }
        let Gpu { context, config, .. } = &*self.gpu;
        let slots = needed.next_power_of_two().max(256).min(needed.next_multiple_of(1024));
        let bytes = slots * 2 * config.kv_width() * size_of::<f16>();
        let layers = (0..config.layers).map(|_| context.storage(bytes)).collect::<Result<Vec<_>>>()?;
        let mut commands = context.encoder();
        for (old, new) in self.layers.iter().zip(&layers) {
            commands.copy_buffer_to_buffer(old, 0, new, 0, old.size());
        }
        context.finish(commands)?;
        self.plan = Plan::new(&self.gpu, &layers);
        (self.layers, self.slots) = (layers, slots);
        context.check()
    }

    /// The commands for one batch: all layers, and then `output`.
    fn record(&self, rows: &[Row], reads: &[Read], output: impl FnOnce(&mut ComputePass)) -> CommandEncoder {
        let first_read = self.gpu.describe_batch(rows, reads);
        let mut commands = self.gpu.context.encoder();
        let mut pass = commands.begin_compute_pass(&Default::default());
        self.plan.record(&mut pass, [rows.len(), rows.len() - first_read]);
        output(&mut pass);
        drop(pass);
        commands
    }
}

impl Cache for GpuCache {
    fn fill(&mut self, rows: &[Row]) -> Result<()> {
        self.logits(rows, &[]).map(drop)
    }

    fn logits(&mut self, rows: &[Row], reads: &[Read]) -> Result<Vec<f32>> {
        self.reserve(rows)?;
        let (Gpu { context, scratch, .. }, _turn) = (&*self.gpu, self.gpu.take_turn());
        let mut logits = vec![0.0; reads.len()];
        // The rows that are read come last, so a full last batch keeps them together.
        for rows in rows.rchunks(BATCH).rev() {
            let slots = rows[0].slot..rows[0].slot + rows.len();
            let inside = reads.iter().zip(&mut logits).filter(|(read, _)| slots.contains(&read.slot));
            let (reads, places): (Vec<Read>, Vec<&mut f32>) = inside.map(|(&read, place)| (read, place)).unzip();
            if reads.is_empty() {
                context.finish(self.record(rows, &[], |_| {}))?;
                continue;
            }
            let commands = self.record(rows, &reads, |pass| self.logits.record(pass, reads.len(), 1));
            let words = context.read(commands, (&scratch.logits, &scratch.staging), reads.len())?;
            places.into_iter().zip(words).for_each(|(place, word)| *place = f32::from_bits(word));
        }
        Ok(logits)
    }

    fn likeliest(&mut self, rows: &[Row], count: usize) -> Result<Vec<Scored>> {
        self.reserve(rows)?;
        let (earlier, rows) = rows.split_at(rows.len().saturating_sub(BATCH));
        self.fill(earlier)?;
        let (Gpu { context, scratch, config, .. }, _turn) = (&*self.gpu, self.gpu.take_turn());
        let last = Read { slot: rows[rows.len() - 1].slot, token: 0 };
        let commands = self.record(rows, &[last], |pass| {
            self.every_logit.record(pass, GRID_WIDTH, config.vocabulary.div_ceil(GRID_WIDTH));
        });
        let words = context.read(commands, (&scratch.logits, &scratch.staging), config.vocabulary)?;
        Ok(best_of((0..).zip(words.into_iter().map(f32::from_bits)), count))
    }

    fn states(&mut self, rows: &[Row], depths: &[usize], reads: &[Read]) -> Result<States> {
        let logits = if reads.is_empty() { Vec::new() } else { self.logits(rows, reads)? };
        self.reserve(rows)?;
        let (Gpu { context, scratch, config, .. }, _turn) = (&*self.gpu, self.gpu.take_turn());
        let mut states = vec![Vec::new(); depths.len()];
        for rows in rows.chunks(BATCH) {
            self.gpu.describe_batch(rows, &[]);
            let mut reached = None;
            for (&depth, states) in depths.iter().zip(&mut states) {
                let mut commands = context.encoder();
                let mut pass = commands.begin_compute_pass(&Default::default());
                self.plan.record_between(&mut pass, rows.len(), reached.replace(depth), depth);
                drop(pass);
                let words =
                    context.read(commands, (scratch.of(Residual), &scratch.staging), rows.len() * config.hidden)?;
                states.extend(words.into_iter().map(f32::from_bits));
            }
        }
        Ok(States { hidden: states, logits })
    }

    fn save(&self, layer: usize, slots: usize) -> Result<Vec<f16>> {
        let (Gpu { context, config, .. }, _turn) = (&*self.gpu, self.gpu.take_turn());
        let words = slots * config.kv_width();
        let staging = context.buffer(4 * words, BufferUsages::MAP_READ);
        let stored = context.read(context.encoder(), (&self.layers[layer], &staging), words)?;
        let stored: &[f16] = cast_slice(&stored);
        Ok((0..stored.len()).map(|index| stored[place_in_cache(index, config.head_dim)]).collect())
    }

    fn load(&mut self, layer: usize, saved: &[f16]) -> Result<()> {
        self.grow(saved.len() / (2 * self.gpu.config.kv_width()))?;
        let (Gpu { context, config, .. }, _turn) = (&*self.gpu, self.gpu.take_turn());
        let mut stored = vec![f16::ZERO; saved.len()];
        for (index, &half) in saved.iter().enumerate() {
            stored[place_in_cache(index, config.head_dim)] = half;
        }
        context.queue.write_buffer(&self.layers[layer], 0, cast_slice(&stored));
        context.finish(context.encoder())
    }
}

/// Where a saved number lies on the device, which keeps a key as the pairs that turn together.
fn place_in_cache(index: usize, head_dim: usize) -> usize {
    let (dimension, half) = (index % (2 * head_dim), head_dim / 2);
    if dimension < head_dim { index - dimension + dimension % half * 2 + dimension / half } else { index }
}
