//! A language model on a wgpu device.

mod pass;

use std::sync::{Arc, Mutex};

use afsmc_engine_base::{Result, lock};
use afsmc_shaders::{Epilogue, Inputs, Kernel, PAGE, Product, Shape, WIDEST_TILE};
use bytemuck::cast_slice;
use half::f16;
use wgpu::{Buffer, BufferUsages};

use self::pass::Angles;
use super::context::GpuContext;
use super::matrix::{DeviceMatrix, interleave, interleaved};
use super::network::Network;
use super::pages::PagePool;
use super::scratch::Scratch;
use super::tiling::RANKING;
use crate::backend::{GpuWork, PassOutput};
use crate::config::{DecoderConfig, Family};
use crate::shared_device::{Job, Passes};
use crate::transformer::{self, Projection, query_scale};
use crate::weights::{PANEL, Weights};

pub(crate) struct GpuDecoder {
    weights: Arc<Weights>,
    /// Its matrices are those of each layer, and last the output layer.
    network: Network,
    /// For each layer, if the family has them.
    head_norms: Vec<Buffer>,
    state: Mutex<State>,
    /// The pages of caches that no longer need them. Giving them back must not wait for a pass.
    returned: Mutex<Vec<u32>>,
}

struct State {
    scratch: Scratch,
    pool: PagePool,
    angles: Angles,
}

/// A model's shape and its kernels.
pub(super) struct Design {
    pub shape: Shape,
    /// One for each [`Projection`].
    pub products: [Product; 4],
    head: Product,
    pub others: Vec<Kernel>,
}

impl Design {
    pub(super) fn new(config: &DecoderConfig) -> Self {
        let &DecoderConfig { hidden, heads, kv_heads, head_dim, epsilon, family, .. } = config;
        let query_scale = query_scale(config);
        let shape =
            Shape { hidden, heads, kv_heads, head_dim, epsilon, query_scale, is_rotary: true, ..Shape::default() };
        let products = Projection::ALL.map(|projection| {
            let epilogue = match projection {
                // No workgroup of a product has a whole head to normalise.
                Projection::Qkv if family == Family::Qwen3 => Epilogue::Store,
                Projection::Qkv => Epilogue::Heads,
                Projection::GateUp => Epilogue::Gate,
                Projection::Output | Projection::Down => Epilogue::Add,
            };
            let source = projection.source();
            let inputs = Inputs { width: source.width(config), is_normalised: source == transformer::Buffer::Residual };
            Product { inputs, outputs: projection.outputs(config), epilogue }
        });
        let outputs = config.vocabulary.next_multiple_of(WIDEST_TILE);
        let head = Product { inputs: products[0].inputs, outputs, epilogue: Epilogue::Store };
        let mut others = vec![Kernel::Widen, Kernel::Merge, Kernel::Multiply(head, RANKING)];
        others.extend((family == Family::Qwen3).then_some(Kernel::HeadNorms));
        Self { shape, products, head, others }
    }
}

impl GpuDecoder {
    pub(crate) fn new(weights: &Arc<Weights>, context: GpuContext) -> Result<Self> {
        let config = weights.config();
        let Design { shape, products, head, others } = Design::new(config);
        let upload = |context: &GpuContext, index: usize| {
            let (layer, projection) = (index / 4, Projection::ALL[index % 4]);
            if layer == config.layers {
                return DeviceMatrix::upload(context, weights.head(), head, |output| output);
            }
            DeviceMatrix::upload(context, weights.matrix(layer, projection), products[index % 4], |output| {
                match projection {
                    Projection::Qkv if output < config.query_width() + config.kv_width() => {
                        interleaved(output, config.head_dim)
                    }
                    Projection::GateUp => interleaved(output, PANEL),
                    _ => output,
                }
            })
        };
        let network = Network::new(context, shape, (&products, &others), 4 * config.layers + 1, upload)?;
        let norms = (0..config.layers).map(|layer| weights.matrix(layer, Projection::Qkv).head_norms);
        let upload =
            |norms| network.context.upload(cast_slice(&interleave(norms, config.head_dim).collect::<Vec<f32>>()), 0);
        let head_norms = norms.filter(|norms| !norms.is_empty()).map(upload).collect::<Result<_>>()?;
        let (scratch, pool) = (Scratch::new(&network.context), PagePool::new(&network, config.layers)?);
        let state = State { scratch, pool, angles: Angles::new(config) }.into();
        Ok(Self { weights: weights.clone(), network, head_norms, state, returned: Mutex::default() })
    }

    /// Makes `pages` cover so many `slots`.
    fn extend(&self, state: &mut State, pages: &mut Vec<u32>, slots: usize) -> Result<()> {
        state.pool.take_back(std::mem::take(&mut lock(&self.returned)));
        let is_moved = state.pool.extend(&self.network, pages, slots);
        if !matches!(is_moved, Ok(false)) {
            state.scratch.bindings.clear();
        }
        is_moved.map(drop)
    }

    /// For each page of the first `count` slots: where it starts in a layer, where in a saved layer, and its size. In bytes.
    fn extents(&self, pages: &[u32], count: usize) -> impl Iterator<Item = [usize; 3]> {
        let slots = pages.iter().zip((0..count).step_by(PAGE));
        slots.map(move |(&page, first)| {
            [page as usize * PAGE, first, PAGE.min(count - first)].map(|slots| slots * self.network.slot_bytes())
        })
    }
}

impl Passes for GpuDecoder {
    /// Its pages.
    type Slots = Vec<u32>;

    fn describe(&self) -> String {
        self.network.context.name.clone()
    }

    fn gpu_work(&self) -> Option<GpuWork> {
        Some(*lock(&self.network.work))
    }

    fn weights(&self) -> &Weights {
        &self.weights
    }

    fn capacity(&self, end: usize) -> usize {
        self.network.capacity(end)
    }

    fn run(&self, jobs: &mut [Job<Vec<u32>>]) -> Result<Vec<PassOutput>> {
        let state = &mut *lock(&self.state);
        for job in &mut *jobs {
            let end = job.end();
            self.extend(state, &mut job.slots, end)?;
        }
        pass::run(self, state, jobs)
    }

    fn save(&self, pages: &Vec<u32>, layer: usize, count: usize) -> Result<Vec<f16>> {
        let (context, state, width) = (&self.network.context, lock(&self.state), self.network.shape.head_dim);
        let bytes = count * self.network.slot_bytes();
        let (staging, mut commands) = (context.buffer(bytes, BufferUsages::MAP_READ), context.encoder());
        for [from, to, size] in self.extents(pages, count).map(|extent| extent.map(|bytes| bytes as u64)) {
            commands.copy_buffer_to_buffer(&state.pool.layers[layer], from, &staging, to, size);
        }
        let mut saved: Vec<f16> = context.read(commands, &staging, bytes as u64)?;
        let mut held = vec![f16::ZERO; width];
        for key in saved.chunks_mut(width).step_by(2) {
            held.copy_from_slice(key);
            held.iter().enumerate().for_each(|(place, &half)| key[interleaved(place, width)] = half);
        }
        Ok(saved)
    }

    fn load(&self, pages: &mut Vec<u32>, layer: usize, saved: &[f16]) -> Result<()> {
        let (context, state, width) = (&self.network.context, &mut *lock(&self.state), self.network.shape.head_dim);
        let count = size_of_val(saved) / self.network.slot_bytes();
        self.extend(state, pages, count)?;
        let mut entries = Vec::with_capacity(saved.len());
        for (key, value) in saved.chunks(2 * width).map(|entry| entry.split_at(width)) {
            entries.extend(interleave(key, width).chain(value.iter().copied()));
        }
        for [to, from, size] in self.extents(pages, count) {
            context.queue.write_buffer(&state.pool.layers[layer], to as u64, &cast_slice(&entries)[from..][..size]);
        }
        context.finish(context.encoder())
    }

    fn truncate(&self, pages: &mut Vec<u32>, count: usize) {
        lock(&self.returned).extend(pages.drain(count.div_ceil(PAGE).min(pages.len())..));
    }
}
