//! Int8 matrix products, a panel of 32 outputs at a time.

use std::f32::consts::LOG2_E;
use std::ops::Range;

use afsmc_simd::{LANES, Line, PanelStep, Simd, Tile};
use bytemuck::cast_slice;

use super::quantize::Quads;
use super::vector::{Activations, exp2};
use crate::pool::CpuPool;
use crate::transformer::Buffer;
use crate::weights::Matrix;

/// Rows that meet a panel together.
const TILE: usize = 12;

/// Multiplies `inputs` by `matrix`, and delivers to `rows` of `target` as its `kind` says.
pub(super) fn multiply<S: Simd>(
    (s, pool): (S, &CpuPool),
    inputs: &Quads,
    matrix: Matrix,
    (target, kind): (&mut Activations, Buffer),
    rows: Range<usize>,
) {
    let steps = matrix.gain.len() / LANES;
    let panels: &[PanelStep] = cast_slice(matrix.panels);
    let scales: &[[Line; 2]] = cast_slice(matrix.scales);
    let bias: &[[Line; 2]] = cast_slice(matrix.bias);
    let stride = target.stride;
    let columns = target.lines.chunks_mut(if kind == Buffer::Inner { stride } else { 2 * stride });
    pool.for_each(columns, |(): &mut (), index, out| {
        let (panel, later) = panels[index * steps..].split_at(steps);
        let next: &[u8] = cast_slice(later.get(..steps).unwrap_or(panel));
        let share = next.len() / rows.len().div_ceil(TILE);
        for (turn, first) in (0..rows.len()).step_by(TILE).enumerate() {
            let count = TILE.min(rows.len() - first);
            let quad = |row: usize| inputs.quad((first + row.min(count - 1)) / 4);
            let [a, b, c] = [quad(0), quad(4), quad(8)];
            let (quads, spills, ahead) = ([a.0, b.0, c.0], [a.1, b.1, c.1], &next[turn * share..][..share]);
            let mut tile = Tile { panel, quads, spills, sums: [0; TILE], ahead };
            let mut factors = [0.0; TILE];
            for (row, factor) in factors[..count].iter_mut().enumerate() {
                (*factor, tile.sums[row]) = inputs.summary(first + row);
            }
            let out = &mut out[rows.start + first..];
            let epilogue = Epilogue {
                factors: &factors[..count],
                scales: &scales[index],
                bias: bias.get(index),
                kind,
                out,
                stride,
            };
            match count {
                1 => epilogue.take::<S, 1>(s, &tile),
                2..=4 => epilogue.take::<S, 4>(s, &tile),
                5..=8 => epilogue.take::<S, 8>(s, &tile),
                _ => epilogue.take::<S, TILE>(s, &tile),
            }
        }
    });
}

/// Where one tile's products go.
struct Epilogue<'a> {
    /// The scale of each row, and of each output.
    factors: &'a [f32],
    scales: &'a [Line; 2],
    bias: Option<&'a [Line; 2]>,
    kind: Buffer,
    out: &'a mut [Line],
    stride: usize,
}

impl Epilogue<'_> {
    fn take<S: Simd, const ROWS: usize>(self, s: S, tile: &Tile) {
        let Self { factors, scales, bias, kind, out, stride } = self;
        s.run(
            #[inline(always)]
            || {
                let products = s.products::<ROWS>(tile);
                for (row, (&[low, high], &factor)) in products.iter().zip(factors).enumerate() {
                    let mut low = s.mul(low, s.mul(s.load(&scales[0]), s.splat(factor)));
                    let mut high = s.mul(high, s.mul(s.load(&scales[1]), s.splat(factor)));
                    if kind == Buffer::Inner {
                        let damping = s.add(s.splat(1.0), exp2(s, s.mul(low, s.splat(-LOG2_E))));
                        out[row] = s.line(s.div(s.mul(low, high), damping));
                        continue;
                    }
                    if kind == Buffer::Residual {
                        low = s.add(low, s.load(&out[row]));
                        high = s.add(high, s.load(&out[stride + row]));
                    }
                    if let Some(bias) = bias {
                        low = s.add(low, s.load(&bias[0]));
                        high = s.add(high, s.load(&bias[1]));
                    }
                    out[row] = s.line(low);
                    out[stride + row] = s.line(high);
                }
            },
        );
    }
}
