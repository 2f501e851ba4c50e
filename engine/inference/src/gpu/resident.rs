//! What stays on the device: the int8 weights, the activations' buffers and the pipelines.

use afsmc_shaders as shaders;
use bytemuck::cast_slice;
use wgpu::{Buffer, BufferUsages, ComputePipeline};

use super::context::GpuContext;
use crate::config::{DecoderConfig, Family};
use crate::transformer::{self, Projection, query_scale};
use crate::weights::{self, Weights};
use afsmc_engine_base::Result;

/// The most rows in one submit. It bounds the activations' memory, and the time that a driver's
/// watchdog sees.
pub(super) const BATCH: usize = 512;
/// How many states of each row of a full batch can be read back.
pub(super) const PLANES: usize = 4;
/// Activations that share a scale, and outputs that a workgroup rounds.
pub(super) const BLOCK: usize = 64;
/// The size of a `Block` in `product.wgsl`.
const BLOCK_BYTES: usize = 80;
/// The threads of every workgroup.
pub(super) const THREADS: usize = 256;

pub(super) struct DeviceMatrix {
    pub gain: Buffer,
    pub scales: Buffer,
    pub panels: Buffer,
    /// Its bias or its heads' norms.
    pub extras: Buffer,
}

impl DeviceMatrix {
    fn upload(context: &GpuContext, matrix: weights::Matrix) -> Result<Self> {
        // The output layer may end within a block, and no buffer may be empty.
        let outputs = matrix.scales.len().next_multiple_of(BLOCK);
        let extras = [matrix.bias, matrix.head_norms].concat();
        Ok(Self {
            gain: context.upload(cast_slice(matrix.gain), 0)?,
            scales: context.upload(cast_slice(matrix.scales), 4 * outputs)?,
            panels: context.upload(matrix.panels, outputs * matrix.gain.len())?,
            extras: context.upload(cast_slice(&extras), 16)?,
        })
    }
}

pub(super) struct Parameters {
    /// `[layer][projection]`
    pub layers: Vec<Vec<DeviceMatrix>>,
    pub head: DeviceMatrix,
}

impl Parameters {
    pub(super) fn upload(context: &GpuContext, weights: &Weights) -> Result<Self> {
        let head = DeviceMatrix::upload(context, weights.head())?;
        let mut layers = Vec::new();
        for layer in 0..weights.config().layers {
            let upload = |projection| DeviceMatrix::upload(context, weights.matrix(layer, projection));
            layers.push(Projection::ALL.into_iter().map(upload).collect::<Result<_>>()?);
            // Writes wait in staging memory until a submit.
            context.finish(context.encoder())?;
        }
        Ok(Self { layers, head })
    }
}

/// The buffers of one pass. The kernels' files say what each holds.
pub(super) struct Scratch {
    /// All rows, and the rows that are read.
    pub spans: [Buffer; 2],
    pub rows: Buffer,
    pub rope_table: Buffer,
    pub residual: Buffer,
    pub queries: Buffer,
    /// The int8 inputs of each [`Projection`].
    pub inputs: Vec<Buffer>,
    pub logits: Buffer,
    pub staging: Buffer,
}

impl Scratch {
    pub(super) fn new(context: &GpuContext, config: &DecoderConfig) -> Result<Self> {
        let words = |count: usize| context.storage(4 * count);
        let blocks = |of: Projection| context.storage(BATCH * of.source().width(config) / BLOCK * BLOCK_BYTES);
        let tokens = config.vocabulary.next_multiple_of(BLOCK);
        Ok(Self {
            spans: [(); 2].map(|()| context.buffer(16, BufferUsages::UNIFORM)),
            rows: words(BATCH * 6)?,
            rope_table: words(BATCH * config.head_dim)?,
            residual: words(BATCH * config.hidden)?,
            queries: words(BATCH * config.query_width())?,
            inputs: Projection::ALL.into_iter().map(blocks).collect::<Result<_>>()?,
            logits: words(tokens)?,
            staging: context.buffer(4 * (PLANES * BATCH * config.hidden + tokens), BufferUsages::MAP_READ),
        })
    }
}

/// The kernels, specialised to the model's shape.
pub(super) struct Pipelines {
    pub enter: ComputePipeline,
    /// One for each [`Projection`].
    pub projections: [ComputePipeline; 4],
    pub attention: ComputePipeline,
    pub logits: ComputePipeline,
    /// The rows that a workgroup multiplies.
    pub tile: usize,
}

impl Pipelines {
    pub(super) fn new(context: &GpuContext, config: &DecoderConfig) -> Result<Self> {
        // Each row of a tile takes four floats a thread, and so do the threads' exchanges.
        let room = context.device.limits().max_compute_workgroup_storage_size as usize / (16 * THREADS);
        let tile = room.saturating_sub(1).clamp(1, 8);
        let shape = [
            ("HIDDEN", config.hidden as f64),
            ("HEADS", config.heads as f64),
            ("KV_HEADS", config.kv_heads as f64),
            ("HEAD_DIM", config.head_dim as f64),
            ("EPSILON", config.epsilon.into()),
        ];
        let build = |kernel, own: &[(&str, f64)]| context.pipeline(kernel, &[&shape, own].concat());
        let product = |kernel, source: transformer::Buffer, outputs: usize, own: &[(&str, f64)]| {
            let shared = [
                ("INPUTS", source.width(config) as f64),
                ("NORMALISE", (source == transformer::Buffer::Residual).into()),
                ("TILE", tile as f64),
                ("PARTIALS", (tile * THREADS) as f64),
                ("COLUMNS", (outputs / 4) as f64),
            ];
            build(kernel, &[&shared, own].concat())
        };
        let heads = [
            ("HAS_BIAS", (config.family == Family::Qwen2).into()),
            ("HAS_HEAD_NORMS", (config.family == Family::Qwen3).into()),
            ("QUERY_SCALE", query_scale(config).into()),
        ];
        let projection = |projection: Projection| {
            let (kernel, own) = match projection {
                Projection::Qkv => (shaders::HEADS, &heads[..]),
                Projection::GateUp => (shaders::GATE, &[("INNER", config.inner as f64)][..]),
                Projection::Output | Projection::Down => (shaders::RESIDUAL, &[][..]),
            };
            product(kernel, projection.source(), outputs_in_workgroup(projection, config), own)
        };
        let pipelines = Self {
            enter: build(shaders::ENTER, &[]),
            projections: Projection::ALL.map(projection),
            attention: build(shaders::ATTENTION, &[]),
            logits: product(shaders::LOGITS, transformer::Buffer::Residual, BLOCK, &[]),
            tile,
        };
        context.check().map(|()| pipelines)
    }
}

/// As many as the kernel needs together to finish them.
pub(super) fn outputs_in_workgroup(projection: Projection, config: &DecoderConfig) -> usize {
    match projection {
        Projection::Qkv => config.head_dim,
        Projection::GateUp => 2 * BLOCK,
        Projection::Output | Projection::Down => BLOCK,
    }
}
