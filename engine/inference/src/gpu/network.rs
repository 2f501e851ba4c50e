//! What a language model and an encoder both keep on the device: their matrices, and the kernels for their shape.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::thread;

use afsmc_engine_base::{Result, lock};
use afsmc_shaders::{Kernel, PART, Product, QUERIES, Shape, TALLEST_TILE};
use wgpu::ComputePipeline;

use super::context::GpuContext;
use super::matrix::DeviceMatrix;
use super::tiling::tilings;
use crate::backend::GpuWork;

/// The most rows in a pass, which bounds the activations' memory and how long a probe waits behind a long text.
const DISCRETE_ROWS: usize = 4096;
const INTEGRATED_ROWS: usize = 512;
/// The most memory for the parts of attention.
const PARTS_BYTES: usize = 64 << 20;
/// Drivers compile on the thread that asks.
const COMPILERS: usize = 4;

pub(crate) struct Network {
    pub context: GpuContext,
    pub shape: Shape,
    pub matrices: Vec<DeviceMatrix>,
    pub work: Mutex<GpuWork>,
    pub(super) pipelines: HashMap<Kernel, ComputePipeline>,
    most_rows: usize,
}

impl Network {
    /// Compiles the kernels for a layer's `products` and the `others`, while `upload` brings each of `count` matrices.
    pub(crate) fn new(
        context: GpuContext,
        shape: Shape,
        (products, others): (&[Product], &[Kernel]),
        count: usize,
        upload: impl Fn(&GpuContext, usize) -> Result<DeviceMatrix>,
    ) -> Result<Self> {
        let widest = products.iter().map(|product| product.outputs.max(product.inputs.width)).max().unwrap_or(1);
        let rows = if context.is_discrete { DISCRETE_ROWS } else { INTEGRATED_ROWS };
        let in_buffer = context.largest_buffer() / (4 * widest) / TALLEST_TILE * TALLEST_TILE;
        let groups = context.device.limits().max_compute_workgroups_per_dimension as usize;
        let most_rows = rows.min(in_buffer).min(groups / (shape.heads / shape.kv_heads).div_ceil(QUERIES)).max(1);

        let wanted = Mutex::new(kernels(products, others, most_rows, context.is_discrete).into_iter());
        let pipelines = Mutex::new(HashMap::new());
        let compile = || {
            while let Some(kernel) = { lock(&wanted).next() } {
                let pipeline = context.pipeline(kernel.source(&shape));
                lock(&pipelines).insert(kernel, pipeline);
            }
        };
        let matrices = thread::scope(|scope| {
            for _ in 0..COMPILERS {
                // Without threads, it is all done below.
                let _ = thread::Builder::new().name("afsmc-shaders".into()).spawn_scoped(scope, compile);
            }
            let bring = |index: usize| {
                let matrix = upload(&context, index)?;
                // Writes wait in staging memory until a submit.
                if index % products.len() == products.len() - 1 || index + 1 == count {
                    context.finish(context.encoder())?;
                }
                Ok(matrix)
            };
            (0..count).map(bring).collect::<Result<_>>().inspect(|_| compile())
        })?;
        context.check()?;
        let pipelines = std::mem::take(&mut *lock(&pipelines));
        Ok(Self { context, shape, matrices, work: Mutex::default(), pipelines, most_rows })
    }

    /// The most rows in a pass, if none sees more than so many `slots`.
    pub(crate) fn capacity(&self, slots: usize) -> usize {
        let parts = if slots > PART { slots.div_ceil(PART) } else { 0 };
        PARTS_BYTES.checked_div(parts * self.part_bytes()).map_or(self.most_rows, |rows| rows.clamp(1, self.most_rows))
    }

    /// The size of one part of one row's attention.
    pub(super) fn part_bytes(&self) -> usize {
        4 * self.shape.heads * (self.shape.head_dim + 4)
    }

    /// The size of one slot in a layer's cache.
    pub(crate) fn slot_bytes(&self) -> usize {
        4 * self.shape.kv_heads * self.shape.head_dim
    }
}

/// Every kernel that a pass of up to `most_rows` can need.
pub(super) fn kernels(products: &[Product], others: &[Kernel], most_rows: usize, is_discrete: bool) -> HashSet<Kernel> {
    let of_product = |&product: &Product| {
        let ways = tilings(product, most_rows, is_discrete).into_iter();
        ways.map(move |tiling| Kernel::Multiply(product, tiling)).chain([Kernel::Round(product.inputs)])
    };
    products.iter().flat_map(of_product).chain(others.iter().copied()).chain([Kernel::Attend]).collect()
}
