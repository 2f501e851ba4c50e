//! The encoder, described once. The CPU and the GPU supply the kernels.

use super::config::EncoderConfig;

/// The steps of a pass, each applied to all the tokens of all its texts.
pub(super) trait EncoderKernels {
    /// Sets the residual stream to the sum of each token's embedding and its position's.
    fn embed(&mut self);

    /// Replaces the residual stream by its layer norm, with the weights and biases of norm `index`.
    fn normalize(&mut self, index: usize);

    /// Quantises the projection's input, multiplies it by the weights, adds the bias, and delivers it.
    fn project(&mut self, layer: usize, projection: EncoderProjection);

    /// Lets each token attend to all the tokens of its own text.
    fn attend(&mut self, layer: usize);
}

/// Runs the first `layers` layers, and leaves the last one's output in the residual stream.
pub(super) fn forward(kernels: &mut impl EncoderKernels, layers: usize) {
    kernels.embed();
    kernels.normalize(0);
    for layer in 0..layers {
        kernels.project(layer, EncoderProjection::Qkv);
        kernels.attend(layer);
        kernels.project(layer, EncoderProjection::Output);
        kernels.normalize(2 * layer + 1);
        kernels.project(layer, EncoderProjection::Up);
        kernels.project(layer, EncoderProjection::Down);
        kernels.normalize(2 * layer + 2);
    }
}

/// The four matrices of a layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum EncoderProjection {
    /// From the residual stream to queries, then keys, then values.
    Qkv,
    /// From what attention gave, added to the residual stream.
    Output,
    /// From the residual stream, through GELU.
    Up,
    /// From that, added to the residual stream.
    Down,
}

impl EncoderProjection {
    pub(super) const ALL: [Self; 4] = [Self::Qkv, Self::Output, Self::Up, Self::Down];

    /// Its outputs and its inputs.
    pub(super) fn shape(self, &EncoderConfig { hidden, inner, .. }: &EncoderConfig) -> [usize; 2] {
        match self {
            Self::Qkv => [3 * hidden, hidden],
            Self::Output => [hidden, hidden],
            Self::Up => [inner, hidden],
            Self::Down => [hidden, inner],
        }
    }
}

/// GELU is `x / (1 + 2^(x * (a + b * x²)))` with these `a` and `b`, to within 0.0005.
pub(super) const GELU: [f32; 2] = [-2.302_208, -0.102_943_2];

/// What a score is multiplied by, for a softmax in base two. The distances' biases are in that base already.
pub(super) fn score_scale(config: &EncoderConfig) -> f32 {
    std::f32::consts::LOG2_E / (config.head_dim() as f32).sqrt()
}
