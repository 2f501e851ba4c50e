//! The wgpu back end. Weights and caches stay on the device; a probe is one submit and one readback.

mod context;
mod plan;
mod resident;

use std::sync::{Arc, Mutex};

use bytemuck::cast_slice;
use half::f16;
use wgpu::util::StagingBelt;
use wgpu::{Buffer, BufferUsages, CommandEncoder};

use self::context::GpuContext;
use self::plan::Plan;
use self::resident::{BATCH, PLANES, Parameters, Pipelines, Scratch};
use crate::backend::{Backend, Cache, GpuWork, PassOutput, PassRequest, Row};
use crate::ticket_lock::TicketLock;
use crate::transformer::{Rope, normalise};
use crate::weights::{EmbeddingTable, Weights};
use afsmc_engine_base::Result;
use afsmc_engine_base::lock;

/// A model on a wgpu device.
pub(crate) struct Gpu {
    context: GpuContext,
    weights: Arc<Weights>,
    rope: Rope,
    parameters: Parameters,
    pipelines: Pipelines,
    scratch: Scratch,
    /// One batch at a time has the scratch buffers.
    queue: TicketLock,
    /// Reuses the memory through which a batch goes to the device.
    belt: Mutex<StagingBelt>,
    work: Mutex<GpuWork>,
}

struct GpuCache {
    gpu: Arc<Gpu>,
    layers: Vec<Buffer>,
    slots: usize,
    plan: Plan,
}

impl Gpu {
    /// Copies `weights` to the best adapter, which is a software one only if `allow_software`.
    pub(crate) fn new(weights: &Arc<Weights>, allow_software: bool) -> Result<Arc<Self>> {
        let (context, config) = (GpuContext::open(allow_software)?, weights.config());
        let batch_bytes = 4 * BATCH * (config.hidden + 2 * config.head_dim);
        Ok(Arc::new(Self {
            pipelines: Pipelines::new(&context, config)?,
            scratch: Scratch::new(&context, config)?,
            parameters: Parameters::upload(&context, weights)?,
            rope: Rope::new(config),
            weights: weights.clone(),
            queue: TicketLock::default(),
            belt: StagingBelt::new(context.device.clone(), batch_bytes as u64).into(),
            work: Mutex::default(),
            context,
        }))
    }

    /// Begins the commands of a batch: they tell the kernels about `rows`, and which is the first that is read.
    fn describe_batch(&self, rows: &[Row], first_read: usize) -> Result<CommandEncoder> {
        let embeddings = self.weights.lookup(EmbeddingTable::Input, rows.iter().map(|row| row.token))?;
        let fields = |Row { slot, end, gaps: [a, b], .. }: &Row| {
            [*slot, end - a.len() - b.len(), a.start, a.len(), b.start, b.len()].map(|field| field as u32)
        };
        let fields: Vec<_> = rows.iter().map(fields).collect();
        let head_dim = self.weights.config().head_dim;
        let mut rope_table = vec![0.0; rows.len() * head_dim];
        rope_table.chunks_mut(head_dim).zip(rows).for_each(|(angles, row)| self.rope.fill(row.position, angles));
        let spans = [0, first_read].map(|first| [first as u32, rows.len() as u32]);

        let parts: [(_, &[u8]); 5] = [
            (&self.scratch.residual, cast_slice(&embeddings)),
            (&self.scratch.rows, cast_slice(&fields)),
            (&self.scratch.rope_table, cast_slice(&rope_table)),
            (&self.scratch.spans[0], cast_slice(&spans[0])),
            (&self.scratch.spans[1], cast_slice(&spans[1])),
        ];
        let (mut commands, mut belt) = (self.context.encoder(), lock(&self.belt));
        for (buffer, bytes) in parts {
            self.context.send(&mut belt, &mut commands, bytes, buffer)?;
            lock(&self.work).sent += bytes.len() as u64;
        }
        belt.finish_and_recall_on_submit(&commands);
        Ok(commands)
    }
}

impl Backend for Arc<Gpu> {
    fn describe(&self) -> String {
        self.context.name.clone()
    }

    fn new_cache(&self) -> Box<dyn Cache> {
        Box::new(GpuCache { gpu: self.clone(), layers: Vec::new(), slots: 0, plan: Plan::default() })
    }

    fn gpu_work(&self) -> Option<GpuWork> {
        Some(*lock(&self.work))
    }
}

impl GpuCache {
    /// Grows the cache to hold `needed` slots: by doubling, but a ring's spare slots do not double it.
    fn grow(&mut self, needed: usize) -> Result<()> {
        if needed <= self.slots {
            return Ok(());
        }
        let (Gpu { context, weights, .. }, _guard) = (&*self.gpu, self.gpu.queue.lock());
        let slots = needed.next_power_of_two().max(256).min(needed.next_multiple_of(1024));
        let bytes = slots * 2 * weights.config().kv_width() * size_of::<f16>();
        let layers = (0..weights.config().layers).map(|_| context.storage(bytes)).collect::<Result<Vec<_>>>()?;
        let mut commands = context.encoder();
        for (old, new) in self.layers.iter().zip(&layers) {
            commands.copy_buffer_to_buffer(old, 0, new, 0, old.size());
        }
        context.finish(commands)?;
        self.plan = Plan::new(&self.gpu, &layers);
        (self.layers, self.slots) = (layers, slots);
        context.check()
    }

    /// One submit. All that is wanted is copied to one buffer on the way, and read back at the end.
    fn run_batch(&self, rows: &[Row], wanted: PassRequest, shown: &mut PassOutput) -> Result<()> {
        let (Gpu { context, scratch, weights, work, .. }, _guard) = (&*self.gpu, self.gpu.queue.lock());
        let (config, Plan { dispatches, starts }) = (weights.config(), &self.plan);
        let first_read = wanted.first_read_among(rows);
        let (read, ranks) = (rows.len() - first_read, wanted.ranks && first_read < rows.len());
        let end = match wanted.last_depth() {
            Some(depth) => starts[depth],
            None if read == 0 => dispatches.partition_point(|dispatch| dispatch.is_for_all_rows()),
            None => dispatches.len() - usize::from(!ranks),
        };

        let mut commands = self.gpu.describe_batch(rows, first_read)?;
        let (mut recorded, mut copied) = (0, 0);
        let mut advance = |to: usize, source: &Buffer, first: usize, floats: usize| {
            if recorded < to {
                let mut pass = commands.begin_compute_pass(&Default::default());
                dispatches[recorded..to].iter().for_each(|dispatch| dispatch.record(&mut pass, [rows.len(), read]));
            }
            commands.copy_buffer_to_buffer(source, 4 * first as u64, &scratch.staging, copied, 4 * floats as u64);
            (recorded, copied) = (to, copied + 4 * floats as u64);
        };
        for &depth in wanted.depths {
            advance(starts[depth], &scratch.residual, 0, rows.len() * config.hidden);
        }
        advance(end, &scratch.residual, first_read * config.hidden, read * config.hidden);
        if ranks {
            advance(end, &scratch.logits, 0, config.vocabulary);
        }
        let floats: Vec<f32> = context.read(commands, &scratch.staging, copied)?;

        let (states, rest) = floats.split_at(wanted.depths.len() * rows.len() * config.hidden);
        let (outputs, logits) = rest.split_at(read * config.hidden);
        shown.hidden.iter_mut().zip(states.chunks(rows.len() * config.hidden)).for_each(|(all, new)| all.extend(new));
        shown.outputs.extend(outputs.chunks(config.hidden).map(|row| normalise(row.into(), config.epsilon)));
        shown.rough_logits.extend(logits);
        let mut work = lock(work);
        work.submits += 1;
        work.dispatches += end as u64;
        work.received += copied;
        work.weights += dispatches[..end].iter().map(|dispatch| dispatch.weight_bytes).sum::<u64>();
        Ok(())
    }
}

impl Cache for GpuCache {
    fn weights(&self) -> &Weights {
        &self.gpu.weights
    }

    fn run(&mut self, rows: &[Row], wanted: PassRequest) -> Result<PassOutput> {
        self.grow(rows.last().map_or(0, |row| row.end))?;
        let mut shown = PassOutput::new(wanted);
        for rows in rows.chunks(BATCH.min(BATCH * PLANES / (wanted.depths.len() + 1))) {
            self.run_batch(rows, wanted, &mut shown)?;
        }
        Ok(shown)
    }

    fn save(&self, layer: usize, slots: usize) -> Result<Vec<f16>> {
        let (Gpu { context, weights, .. }, _guard) = (&*self.gpu, self.gpu.queue.lock());
        let bytes = slots * 2 * weights.config().kv_width() * size_of::<f16>();
        let (staging, mut commands) = (context.buffer(bytes, BufferUsages::MAP_READ), context.encoder());
        commands.copy_buffer_to_buffer(&self.layers[layer], 0, &staging, 0, bytes as u64);
        context.read(commands, &staging, bytes as u64)
    }

    fn load(&mut self, layer: usize, saved: &[f16]) -> Result<()> {
        self.grow(saved.len() / (2 * self.gpu.weights.config().kv_width()))?;
        let (Gpu { context, .. }, _guard) = (&*self.gpu, self.gpu.queue.lock());
        context.queue.write_buffer(&self.layers[layer], 0, cast_slice(saved));
        context.finish(context.encoder())
    }
}
