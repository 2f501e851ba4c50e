//! An encoder's packed weights: each layer's matrices, the norms, the distances' biases, the positions and the tokens.

use std::ops::Range;

use bytemuck::cast_slice;
use half::f16;
use half::slice::HalfFloatSliceExt;

use super::config::{EncoderConfig, EncoderFamily, MOST_TOKENS};
use super::layers::EncoderProjection;
use crate::packed_file::{Contents, HEADER, PackedFile};
use crate::weights::Matrix;

/// The biases of one head: from a key that is `MOST_TOKENS` before its query, to one as far after it and a vector more.
pub(super) const DISTANCES: usize = 2 * MOST_TOKENS + 16;

pub(super) struct EncoderWeights {
    pub config: EncoderConfig,
    pub packed: PackedFile,
    sections: EncoderSections,
}

struct EncoderSections {
    /// The gain, scales, panels and bias of each.
    matrices: Vec<[Range<usize>; 4]>,
    norms: Range<usize>,
    distances: Range<usize>,
    positions: Range<usize>,
    tokens: Range<usize>,
}

impl EncoderSections {
    fn new(config: &EncoderConfig) -> Self {
        let mut end = HEADER;
        let mut next = |length| {
            end += length;
            end - length..end
        };
        let shapes =
            std::iter::repeat_n(EncoderProjection::ALL.map(|part| part.shape(config)), config.layers).flatten();
        let lengths = shapes.map(|[outputs, inputs]| [4 * inputs, 4 * outputs, outputs * inputs, 4 * outputs]);
        Self {
            matrices: lengths.map(|lengths| lengths.map(&mut next)).collect(),
            norms: next(4 * (2 * config.layers + 1) * 2 * config.hidden),
            distances: next(if config.family == EncoderFamily::MpNet { 4 * config.heads * DISTANCES } else { 0 }),
            positions: next(4 * config.window() * config.hidden),
            tokens: next(2 * config.vocabulary * config.hidden),
        }
    }
}

impl EncoderWeights {
    pub(super) fn contents(config: &EncoderConfig) -> Contents {
        let EncoderSections { tokens, .. } = EncoderSections::new(config);
        Contents { shape: format!("{config:?}"), layers_end: tokens.start, end: tokens.end }
    }

    pub(super) fn new(packed: PackedFile, config: &EncoderConfig) -> Self {
        Self { config: config.clone(), packed, sections: EncoderSections::new(config) }
    }

    pub(super) fn matrix(&self, layer: usize, projection: EncoderProjection) -> Matrix<'_> {
        let [gain, scales, panels, bias] = &self.sections.matrices[4 * layer + projection as usize];
        let panels = &self.packed.bytes[panels.clone()];
        Matrix {
            gain: self.floats(gain),
            scales: self.floats(scales),
            panels,
            bias: self.floats(bias),
            head_norms: &[],
        }
    }

    /// A layer norm's weights, and its biases.
    pub(super) fn norm(&self, index: usize) -> (&[f32], &[f32]) {
        let hidden = self.config.hidden;
        self.floats(&self.sections.norms)[2 * index * hidden..][..2 * hidden].split_at(hidden)
    }

    /// `[head][MOST_TOKENS + key - query]`, in base two and the same in every layer. Empty for BERT.
    pub(super) fn distance_biases(&self) -> &[f32] {
        self.floats(&self.sections.distances)
    }

    /// Sets `state` to the sum of the token's embedding and the position's.
    pub(super) fn embed(&self, token: u32, position: usize, state: &mut [f32]) {
        let tokens: &[f16] = cast_slice(&self.packed.bytes[self.sections.tokens.clone()]);
        tokens[token as usize * state.len()..][..state.len()].convert_to_f32_slice(state);
        let position = &self.floats(&self.sections.positions)[position * state.len()..];
        state.iter_mut().zip(position).for_each(|(sum, term)| *sum += term);
    }

    fn floats(&self, section: &Range<usize>) -> &[f32] {
        cast_slice(&self.packed.bytes[section.clone()])
    }
}
