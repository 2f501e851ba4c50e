//! What stays on the device: the weights, the activations' buffers and the pipelines.

use afsmc_shaders as shaders;
use bytemuck::cast_slice;
use wgpu::{Buffer, BufferUsages, ComputePipeline};

use super::context::Context;
use crate::config::Config;
use crate::error::Result;
use crate::transformer::{self, Projection, query_scale};
use crate::weights::{Table, Weights};

/// The most rows in one submit. It bounds the activations' memory, and the time that a driver's
/// watchdog sees.
pub(super) const BATCH: usize = 512;

/// The most logits that one pass reads. 255 candidates need fewer, however they fork.
const MAX_READS: usize = 8192;

pub(super) struct Matrix {
    pub gain: Buffer,
    pub scales: Buffer,
    pub panels: Buffer,
}

pub(super) struct Parameters {
    /// `[layer][projection]`
    pub layers: Vec<Vec<Matrix>>,
    pub final_gain: Buffer,
    pub input_table: Buffer,
    pub output_table: Buffer,
}

impl Parameters {
    pub(super) fn upload(context: &Context, weights: &Weights) -> Result<Self> {
        if weights.config().family != crate::config::Family::Llama {
            return Err(crate::EngineError::Gpu("it runs only Llama models".into()));
        }
        let input_table = context.upload(weights.table(Table::Input))?;
        let output_table =
            if weights.config().tied { input_table.clone() } else { context.upload(weights.table(Table::Output))? };
        let final_gain = context.upload(cast_slice(weights.head().gain))?;
        let mut layers = Vec::new();
        for layer in 0..weights.config().layers {
            let upload = |projection| {
                let matrix = weights.matrix(layer, projection);
                Ok(Matrix {
                    gain: context.upload(cast_slice(matrix.gain))?,
                    scales: context.upload(cast_slice(matrix.scales))?,
                    panels: context.upload(matrix.panels)?,
                })
            };
            layers.push(Projection::ALL.into_iter().map(upload).collect::<Result<_>>()?);
            // Writes wait in staging memory until a submit.
            context.finish(context.encoder())?;
        }
        Ok(Self { layers, final_gain, input_table, output_table })
    }
}

/// The buffers of one pass. The kernels' files say what each holds.
pub(super) struct Scratch {
    /// All rows, and the rows that are read.
    pub spans: [Buffer; 2],
    pub rows: Buffer,
    pub turns: Buffer,
    pub reads: Buffer,
    /// One for each [`transformer::Buffer`].
    pub activations: Vec<Buffer>,
    pub rotated: Buffer,
    pub words: Buffer,
    pub factors: Buffer,
    pub logits: Buffer,

    pub staging: Buffer,
}

impl Scratch {
    pub(super) fn new(context: &Context, config: &Config) -> Result<Self> {
        let words = |count: usize| context.storage(4 * count);
        let widths = transformer::Buffer::ALL.map(|buffer| buffer.width(config));
        let widest = widths.into_iter().fold(0, usize::max);
        Ok(Self {
            spans: [(); 2].map(|()| context.buffer(16, BufferUsages::UNIFORM)),
            rows: words(BATCH * 7)?,
            turns: words(BATCH * config.head_dim)?,
            reads: words(MAX_READS * 2)?,
            activations: widths.iter().map(|width| words(BATCH * width)).collect::<Result<_>>()?,
            rotated: words(BATCH * widest)?,
            words: words(BATCH * widest / 4)?,
            factors: words(BATCH)?,
            logits: words(MAX_READS.max(config.vocabulary))?,

            staging: context
                .buffer(4 * MAX_READS.max(BATCH * config.hidden).max(config.vocabulary), BufferUsages::MAP_READ),
        })
    }

    pub(super) fn of(&self, buffer: transformer::Buffer) -> &Buffer {
        &self.activations[buffer as usize]
    }
}

/// The kernels, specialised to the model's shape.
pub(super) struct Pipelines {
    pub embed: ComputePipeline,
    /// The quantiser and the product of each projection.
    pub projections: [[ComputePipeline; 2]; 4],
    pub store: ComputePipeline,
    pub attention: ComputePipeline,
    pub logits: ComputePipeline,
    pub every_logit: ComputePipeline,
}

impl Pipelines {
    pub(super) fn new(context: &Context, config: &Config) -> Result<Self> {
        use transformer::Buffer::{Inner, Residual};
        let shape = [
            ("HIDDEN", config.hidden as f64),
            ("HEADS", config.heads as f64),
            ("KV_HEADS", config.kv_heads as f64),
            ("HEAD_DIM", config.head_dim as f64),
            ("VOCABULARY", config.vocabulary as f64),
            ("EPSILON", config.epsilon.into()),
        ];
        let build = |source, own: &[(&str, f64)]| context.pipeline(source, &[&shape, own].concat());
        let projection = |projection: Projection| {
            let (source, target) = (projection.source(), projection.target());
            let inputs = ("INPUTS", source.width(config) as f64);
            let width = ("WIDTH", target.width(config) as f64);
            let (add, gated) = (("ADD", (target == Residual).into()), ("GATED", (target == Inner).into()));
            [
                build(shaders::QUANTIZE, &[inputs, ("NORMALISE", (source == Residual).into())]),
                build(shaders::PRODUCT, &[inputs, width, add, gated]),
            ]
        };
        let pipelines = Self {
            embed: build(shaders::EMBED, &[]),
            projections: Projection::ALL.map(projection),
            store: build(shaders::STORE, &[]),
            attention: build(shaders::ATTENTION, &[("QUERY_SCALE", query_scale(config).into())]),
            logits: build(shaders::LOGITS, &[("EVERY_TOKEN", 0.0)]),
            every_logit: build(shaders::LOGITS, &[("EVERY_TOKEN", 1.0)]),
        };
        context.check().map(|()| pipelines)
    }
}
