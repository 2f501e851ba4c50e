//! Int8 matrix products, a panel of 32 outputs at a time.

use std::f32::consts::LOG2_E;
use std::ops::Range;

use afsmc_simd::{Line, PanelStep, Simd, Tile};
use bytemuck::cast_slice;

use super::quantize::Quads;
use super::vector::{Activations, exp2};
use crate::pool::CpuPool;
use crate::transformer::Buffer;
use crate::weights::{Matrix, PANEL};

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
    let (stride, count) = (target.stride, matrix.scales.len() / PANEL);
    let columns = target.lines.chunks_mut(if kind == Buffer::Inner { stride } else { 2 * stride });
    pool.for_each(columns, |(): &mut (), index, out| {
        let (out, next) = (&mut out[rows.start..], panel(matrix, (index + 1).min(count - 1)));
        multiply_panel(
            s,
            (inputs, rows.len()),
            (matrix, index),
            next,
            #[inline(always)]
            |row, [low, high]| match kind {
                Buffer::Inner => {
                    let damping = s.add(s.splat(1.0), exp2(s, s.mul(low, s.splat(-LOG2_E))));
                    out[row] = s.line(s.div(s.mul(low, high), damping));
                }
                Buffer::Residual => {
                    out[row] = s.line(s.add(low, s.load(&out[row])));
                    out[stride + row] = s.line(s.add(high, s.load(&out[stride + row])));
                }
                _ => (out[row], out[stride + row]) = (s.line(low), s.line(high)),
            },
        );
    });
}

/// The weights of the 32 outputs from `32 * index` on.
pub(crate) fn panel(matrix: Matrix<'_>, index: usize) -> &[u8] {
    let bytes = PANEL * matrix.gain.len();
    &matrix.panels[index * bytes..][..bytes]
}

/// Multiplies the first `rows` of `inputs` by one panel, and hands each row's outputs, with their bias, to `epilogue`.
/// The weights in `next` are fetched meanwhile.
#[inline(always)]
pub(crate) fn multiply_panel<S: Simd>(
    s: S,
    (inputs, rows): (&Quads, usize),
    (matrix, index): (Matrix, usize),
    next: &[u8],
    mut epilogue: impl FnMut(usize, [S::V; 2]),
) {
    let panel: &[PanelStep] = cast_slice(panel(matrix, index));
    let scales = &cast_slice::<_, [Line; 2]>(matrix.scales)[index];
    let bias = cast_slice::<_, [Line; 2]>(matrix.bias).get(index);
    let (mut first, mut next) = (0, next);
    while first < rows {
        // A tile of under five rows waits for its own sums, so thirteen rows go as eight and five.
        let count = if (13..16).contains(&(rows - first)) && S::WIDE { 8 } else { TILE.min(rows - first) };
        let quad = |row: usize| inputs.quad((first + row.min(count - 1)) / 4);
        let [a, b, c] = [quad(0), quad(4), quad(8)];
        let (quads, spills, ahead);
        (ahead, next) = next.split_at(next.len() * count / (rows - first));
        (quads, spills) = ([a.0, b.0, c.0], [a.1, b.1, c.1]);
        let mut tile = Tile { panel, quads, spills, sums: [0; TILE], ahead };
        let mut factors = [0.0; TILE];
        for (row, factor) in factors[..count].iter_mut().enumerate() {
            (*factor, tile.sums[row]) = inputs.summary(first + row);
        }
        products(s, &tile, count, &mut |products| {
            s.run(
                #[inline(always)]
                || {
                    for (row, (&[low, high], &factor)) in products.iter().zip(&factors[..count]).enumerate() {
                        let mut low = s.mul(low, s.mul(s.load(&scales[0]), s.splat(factor)));
                        let mut high = s.mul(high, s.mul(s.load(&scales[1]), s.splat(factor)));
                        if let Some(bias) = bias {
                            low = s.add(low, s.load(&bias[0]));
                            high = s.add(high, s.load(&bias[1]));
                        }
                        epilogue(first + row, [low, high]);
                    }
                },
            );
        });
        first += count;
    }
}

/// Takes a tile's whole-number products. It is not generic, so that each size of tile is compiled once.
type Consumer<'a, S> = &'a mut dyn FnMut(&[[<S as Simd>::V; 2]]);

/// Multiplies at least the first `rows` of a tile.
fn products<S: Simd>(s: S, tile: &Tile, rows: usize, consume: Consumer<S>) {
    fn of<S: Simd, const ROWS: usize>(s: S, tile: &Tile, consume: Consumer<S>) {
        s.run(
            #[inline(always)]
            || consume(&s.products::<ROWS>(tile)),
        );
    }
    match rows {
        1 => of::<S, 1>(s, tile, consume),
        2..=4 => of::<S, 4>(s, tile, consume),
        5 if S::WIDE => of::<S, 5>(s, tile, consume),
        6 if S::WIDE => of::<S, 6>(s, tile, consume),
        7 if S::WIDE => of::<S, 7>(s, tile, consume),
        5..=8 => of::<S, 8>(s, tile, consume),
        9 if S::WIDE => of::<S, 9>(s, tile, consume),
        10 if S::WIDE => of::<S, 10>(s, tile, consume),
        11 if S::WIDE => of::<S, 11>(s, tile, consume),
        _ => of::<S, TILE>(s, tile, consume),
    }
}
