//! The encoder on a wgpu device, with the language model's kernels.

use std::sync::{Arc, Mutex};

use afsmc_engine_base::{Result, lock};
use afsmc_shaders::{Epilogue, Inputs, Kernel, Product, Shape};
use bytemuck::cast_slice;
use wgpu::Buffer;

use super::EncoderBackend;
use super::config::{EncoderConfig, EncoderFamily, MOST_TOKENS};
use super::layers::{EncoderKernels, EncoderProjection, GELU, forward, score_scale};
use super::weights::{DISTANCES, EncoderWeights};
use crate::gpu::{Bound, DeviceMatrix, GpuContext, Network, Recorder, Role, Scratch, Views};

// So attention never has parts to merge.
const _: () = assert!(MOST_TOKENS <= afsmc_shaders::PART);

pub(super) struct GpuEncoder {
    weights: Arc<EncoderWeights>,
    network: Network,
    norms: Vec<Buffer>,
    distance_biases: Buffer,
    scratch: Mutex<Scratch>,
}

struct Pass<'a> {
    encoder: &'a GpuEncoder,
    recorder: Recorder<'a>,
}

/// Its shape, and a product for each [`EncoderProjection`].
pub(crate) fn design(config: &EncoderConfig) -> (Shape, [Product; 4]) {
    let shape = Shape {
        hidden: config.hidden,
        heads: config.heads,
        kv_heads: config.heads,
        head_dim: config.head_dim(),
        epsilon: config.epsilon,
        query_scale: score_scale(config),
        is_rotary: false,
        distances: if config.family == EncoderFamily::MpNet { DISTANCES } else { 0 },
        no_distance: MOST_TOKENS,
        gelu: GELU,
    };
    let product = |projection: EncoderProjection| {
        let epilogue = match projection {
            EncoderProjection::Qkv => Epilogue::Heads,
            EncoderProjection::Up => Epilogue::Gelu,
            EncoderProjection::Output | EncoderProjection::Down => Epilogue::Add,
        };
        let [outputs, width] = projection.shape(config);
        Product { inputs: Inputs { width, is_normalised: false }, outputs, epilogue }
    };
    (shape, EncoderProjection::ALL.map(product))
}

impl GpuEncoder {
    pub(super) fn new(weights: &Arc<EncoderWeights>, context: GpuContext) -> Result<Self> {
        let (layers, (shape, products)) = (weights.config.layers, design(&weights.config));
        let upload = |context: &GpuContext, index: usize| {
            let matrix = weights.matrix(index / 4, EncoderProjection::ALL[index % 4]);
            DeviceMatrix::upload(context, matrix, products[index % 4], |output| output)
        };
        let network = Network::new(context, shape, (&products, &[Kernel::LayerNorm]), 4 * layers, upload)?;
        let norm = |index| network.context.upload(cast_slice(&<[_; 2]>::from(weights.norm(index)).concat()), 0);
        Ok(Self {
            weights: weights.clone(),
            norms: (0..=2 * layers).map(norm).collect::<Result<_>>()?,
            distance_biases: network.context.upload(cast_slice(weights.distance_biases()), 4)?,
            scratch: Scratch::new(&network.context).into(),
            network,
        })
    }

    /// The most tokens in a pass.
    pub(super) fn capacity(&self) -> usize {
        self.network.capacity(MOST_TOKENS)
    }
}

impl EncoderBackend for GpuEncoder {
    fn describe(&self) -> String {
        self.network.context.name.clone()
    }

    fn run(&self, texts: &[Vec<u32>], layers: usize) -> Result<Vec<Vec<f32>>> {
        let (hidden, rows) = (self.weights.config.hidden, texts.iter().map(Vec::len).sum::<usize>());
        if rows == 0 {
            return Ok(vec![Vec::new(); texts.len()]);
        }
        let (mut views, mut embeddings) = (Views::new(&self.network.shape), vec![0.0; rows * hidden]);
        texts.iter().for_each(|text| views.add_text(text.len()));
        for (state, (position, &token)) in
            embeddings.chunks_mut(hidden).zip(texts.iter().flat_map(|text| text.iter().enumerate()))
        {
            self.weights.embed(token, position, state);
        }
        let sizes = [(Role::Keys, rows * self.network.slot_bytes()), (Role::Readback, 4 * embeddings.len())];
        let scratch = &mut *lock(&self.scratch);
        let recorder =
            Recorder::new(&self.network, scratch, views, &sizes, &[(Role::Residual, cast_slice(&embeddings))])?;
        let mut pass = Pass { encoder: self, recorder };
        forward(&mut pass, layers);
        pass.recorder.read(Role::Residual, 0..embeddings.len());
        let mut states = pass.recorder.finish()?.into_iter();
        Ok(texts.iter().map(|text| states.by_ref().take(text.len() * hidden).collect()).collect())
    }
}

impl EncoderKernels for Pass<'_> {
    /// The embeddings were sent with the rows.
    fn embed(&mut self) {}

    fn normalize(&mut self, index: usize) {
        let norm = Bound::Other(&self.encoder.norms[index]);
        self.recorder.run(Kernel::LayerNorm, index, &[norm], &[Bound::Scratch(Role::Residual)]);
    }

    fn project(&mut self, layer: usize, projection: EncoderProjection) {
        if projection == EncoderProjection::Qkv {
            self.recorder.begin_layer(layer);
        }
        let source = match projection {
            EncoderProjection::Qkv | EncoderProjection::Up => Role::Residual,
            EncoderProjection::Output => Role::Attended,
            EncoderProjection::Down => Role::Inner,
        };
        self.recorder.multiply(4 * layer + projection as usize, source, Bound::Scratch(Role::Keys));
    }

    fn attend(&mut self, _layer: usize) {
        self.recorder.attend(0, Bound::Scratch(Role::Keys), Bound::Other(&self.encoder.distance_biases));
    }
}
