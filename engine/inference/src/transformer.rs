//! The transformer, described once. The CPU and the GPU supply the kernels.

use std::f64::consts::TAU;

use crate::config::{DecoderConfig, RopeScaling};

/// The steps of a pass, each applied to all of its rows.
pub(crate) trait Kernels {
    /// Sets the residual stream to the tokens' embeddings.
    fn embed(&mut self);

    /// Quantises the projection's source, multiplies it by the weights, and delivers it. Queries, keys
    /// and values come with their family's bias or norm.
    fn project(&mut self, layer: usize, projection: Projection);

    /// Turns the keys by their position, and writes them and the values to the rows' slots.
    fn store(&mut self, layer: usize);

    /// Turns the queries by their position, and attends to the slots that each row sees.
    fn attend(&mut self, layer: usize);

    /// From here on only the rows whose output is read matter. False if there are none.
    fn narrow(&mut self) -> bool;
}

/// Runs the first `layers` layers, and leaves the last one's output in the residual stream.
pub(crate) fn forward(kernels: &mut impl Kernels, layers: usize) {
    kernels.embed();
    for layer in 0..layers {
        kernels.project(layer, Projection::Qkv);
        kernels.store(layer);
        // Later tokens need nothing more of the last layer than its keys and values.
        if layer + 1 == layers && !kernels.narrow() {
            return;
        }
        kernels.attend(layer);
        kernels.project(layer, Projection::Output);
        kernels.project(layer, Projection::GateUp);
        kernels.project(layer, Projection::Down);
    }
}

/// The four matrices of a layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Projection {
    /// Queries, then keys, then values.
    Qkv,
    Output,
    /// Sixteen gates, their sixteen values, the next sixteen gates, and so on.
    GateUp,
    Down,
}

/// The activations that live between steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Buffer {
    /// Read through an RMS norm, and written by adding.
    Residual,
    Qkv,
    Attended,
    /// Written as `silu(gate) * value`.
    Inner,
}

impl Projection {
    pub(crate) const ALL: [Self; 4] = [Self::Qkv, Self::Output, Self::GateUp, Self::Down];

    pub(crate) fn source(self) -> Buffer {
        match self {
            Self::Qkv | Self::GateUp => Buffer::Residual,
            Self::Output => Buffer::Attended,
            Self::Down => Buffer::Inner,
        }
    }

    pub(crate) fn target(self) -> Buffer {
        match self {
            Self::Qkv => Buffer::Qkv,
            Self::GateUp => Buffer::Inner,
            Self::Output | Self::Down => Buffer::Residual,
        }
    }

    /// The matrix's number of rows.
    pub(crate) fn outputs(self, config: &DecoderConfig) -> usize {
        self.target().width(config) * if self == Self::GateUp { 2 } else { 1 }
    }
}

impl Buffer {
    pub(crate) const ALL: [Self; 4] = [Self::Residual, Self::Qkv, Self::Attended, Self::Inner];

    pub(crate) fn width(self, config: &DecoderConfig) -> usize {
        match self {
            Self::Residual => config.hidden,
            Self::Qkv => config.query_width() + 2 * config.kv_width(),
            Self::Attended => config.query_width(),
            Self::Inner => config.inner,
        }
    }
}

/// The rotary embedding's angles.
pub(crate) struct Rope {
    frequencies: Vec<f64>,
}

impl Rope {
    pub(crate) fn new(config: &DecoderConfig) -> Self {
        let half = config.head_dim / 2;
        let frequency = |pair| {
            let plain = config.rope_theta.powf(-(pair as f64) / half as f64);
            let Some(RopeScaling { factor, low_frequency, high_frequency, original_context }) = config.rope_scaling
            else {
                return plain;
            };
            let kept =
                ((original_context * plain / TAU - low_frequency) / (high_frequency - low_frequency)).clamp(0.0, 1.0);
            plain * (kept + (1.0 - kept) / factor)
        };
        Self { frequencies: (0..half).map(frequency).collect() }
    }

    /// Fills `angles`, as wide as a head, with the cosines and then the sines for `position`.
    pub(crate) fn fill(&self, position: usize, angles: &mut [f32]) {
        let (cosines, sines) = angles.split_at_mut(self.frequencies.len());
        for ((cosine, sine), frequency) in cosines.iter_mut().zip(sines).zip(&self.frequencies) {
            let (y, x) = (position as f64 * frequency).sin_cos();
            (*cosine, *sine) = (x as f32, y as f32);
        }
    }
}

/// What brings a vector to a mean square of 1, given the sum of its `squares`.
#[inline(always)]
pub(crate) fn rms_factor(squares: f32, width: usize, epsilon: f32) -> f32 {
    (squares / width as f32 + epsilon).sqrt().recip()
}

pub(crate) fn normalise(mut state: Vec<f32>, epsilon: f32) -> Vec<f32> {
    let factor = rms_factor(state.iter().map(|x| x * x).sum(), state.len(), epsilon);
    state.iter_mut().for_each(|value| *value *= factor);
    state
}

/// What a query is multiplied by, for a softmax in base two.
pub(crate) fn query_scale(config: &DecoderConfig) -> f32 {
    std::f32::consts::LOG2_E / (config.head_dim as f32).sqrt()
}
