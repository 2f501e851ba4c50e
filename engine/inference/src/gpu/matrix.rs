//! An int8 matrix on the device.

use afsmc_engine_base::Result;
use afsmc_shaders::{Product, WIDEST_TILE};
use bytemuck::cast_slice;
use wgpu::Buffer;

use super::context::GpuContext;
use crate::weights::{Matrix, PANEL};

pub(crate) struct DeviceMatrix {
    pub product: Product,
    pub gain: Buffer,
    pub panels: Buffer,
    /// Four outputs' scales, then their biases, and so on.
    pub columns: Buffer,
}

impl DeviceMatrix {
    /// `source` says which of the matrix's outputs comes at each place. It must keep each even one before its neighbour.
    pub(crate) fn upload(
        context: &GpuContext,
        matrix: Matrix,
        product: Product,
        source: impl Fn(usize) -> usize,
    ) -> Result<Self> {
        let (inputs, outputs) = (matrix.gain.len(), matrix.scales.len());
        let factors = |first: usize| {
            let four = |of: &[f32]| [0, 1, 2, 3].map(|nth| of.get(source(first + nth)).copied().unwrap_or(0.0));
            [four(matrix.scales), four(matrix.bias)]
        };
        let columns: Vec<_> = (0..outputs.next_multiple_of(WIDEST_TILE)).step_by(4).map(factors).collect();
        let moved;
        let panels = if (0..outputs).all(|output| source(output) == output) {
            matrix.panels
        } else {
            moved = reorder(cast_slice(matrix.panels), inputs / 4, &source);
            cast_slice(&moved)
        };
        Ok(Self {
            product,
            gain: context.upload(cast_slice(matrix.gain), 0)?,
            panels: context.upload(panels, product.outputs * inputs)?,
            columns: context.upload(cast_slice(&columns), 0)?,
        })
    }
}

/// A line holds one word of inputs for a panel's outputs, two by two.
fn reorder(lines: &[[u64; PANEL / 2]], words: usize, source: impl Fn(usize) -> usize) -> Vec<[u64; PANEL / 2]> {
    let mut moved = Vec::with_capacity(lines.len());
    for panel in 0..lines.len() / words {
        let sources: [_; PANEL / 2] = std::array::from_fn(|pair| source(panel * PANEL + 2 * pair));
        moved.extend((0..words).map(|word| sources.map(|from| lines[from / PANEL * words + word][from % PANEL / 2])));
    }
    moved
}

/// Which value comes at `place`, if in each run of `width` two of the first half take turns with two of the second.
/// So one thread has both of the values that meet: a gate and its value, or two dimensions that turn together.
pub(super) fn interleaved(place: usize, width: usize) -> usize {
    let within = place % width;
    place - within + within / 4 * 2 + within % 2 + within / 2 % 2 * width / 2
}

/// `values` in the order of [`interleaved`].
pub(super) fn interleave<T: Copy>(values: &[T], width: usize) -> impl Iterator<Item = T> {
    (0..values.len()).map(move |place| values[interleaved(place, width)])
}
