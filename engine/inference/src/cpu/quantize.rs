//! Floats to int8, with one scale a row.
//!
//! Weights and activations both go through a 64-wide Hadamard rotation first. It leaves their
//! products as they were, times 64, and spreads each outlier over its neighbours.

use afsmc_simd::{LANES, Line, PanelStep, Simd, Spill, Words, with_simd};
use bytemuck::{cast_slice, cast_slice_mut};

use super::vector::{Activations, largest, round, total};
use crate::pool::CpuPool;
use crate::transformer::rms_factor;
use crate::weights::PANEL;

/// Activations in groups of four rows, as [`afsmc_simd::Tile`] takes them.
#[derive(Default)]
pub(crate) struct Quads {
    /// Each quad's inputs, and then a line with its four scales and its four sums.
    lines: Vec<Words>,
    stride: usize,
    /// One list for each quad.
    spills: Vec<Vec<Spill>>,
}

impl Quads {
    /// Quantises `rows` of `source`, normalised if there is an `epsilon`, and times `gain`.
    pub(super) fn fill<S: Simd>(
        &mut self,
        (s, pool): (S, &CpuPool),
        source: &Activations,
        rows: std::ops::Range<usize>,
        gain: &[f32],
        epsilon: Option<f32>,
    ) {
        let gain: &[Line] = cast_slice(gain);
        pool.for_each(self.reshape(rows.len(), gain.len()), |scratch: &mut Vec<Line>, index, quad| {
            scratch.resize(gain.len(), Line::default());
            quad.fill(
                s,
                rows.clone().skip(index * 4).take(4),
                scratch,
                #[inline(always)]
                |row, scratch| {
                    let mut squares = s.splat(0.0);
                    for (group, (line, gain)) in scratch.iter_mut().zip(gain).enumerate() {
                        let value = s.load(source.at(row, group));
                        squares = s.mul_add(value, value, squares);
                        *line = s.line(s.mul(value, s.load(gain)));
                    }
                    rotate_all(s, scratch);
                    let squares = total(s, squares);
                    epsilon.map_or(1.0, |epsilon| rms_factor(squares, gain.len() * LANES, epsilon))
                },
            );
        });
    }

    /// Makes room for `rows` of so many `lines`, and gives each quad to be filled.
    pub(crate) fn reshape(&mut self, rows: usize, lines: usize) -> impl ExactSizeIterator<Item = Quad<'_>> {
        self.stride = lines + 1;
        let used = rows.div_ceil(4) * self.stride;
        self.lines.resize(used.max(self.lines.len()), Words::default());
        self.spills.resize(self.spills.len().max(used / self.stride), Vec::new());
        self.lines[..used].chunks_mut(self.stride).zip(&mut self.spills).map(|(lines, spills)| Quad { lines, spills })
    }

    #[inline(always)]
    pub(super) fn quad(&self, quad: usize) -> (&[Words], &[Spill]) {
        (&self.lines[quad * self.stride..][..self.stride - 1], &self.spills[quad])
    }

    /// A row's scale, and the sum of its int8 values.
    #[inline(always)]
    pub(super) fn summary(&self, row: usize) -> (f32, i32) {
        let summary = &self.lines[(row / 4 + 1) * self.stride - 1].0;
        (f32::from_bits(summary[row % 4].cast_unsigned()), summary[4 + row % 4])
    }
}

/// Four rows of [`Quads`].
pub(crate) struct Quad<'a> {
    lines: &'a mut [Words],
    spills: &'a mut Vec<Spill>,
}

impl Quad<'_> {
    /// Quantises up to four `rows`. `read` puts one in `scratch`, [`rotated`], and gives a factor that it is still to be multiplied by.
    #[inline(always)]
    pub(crate) fn fill<S: Simd>(
        self,
        s: S,
        rows: impl Iterator<Item = usize>,
        scratch: &mut [Line],
        mut read: impl FnMut(usize, &mut [Line]) -> f32,
    ) {
        let (inputs, summary) = self.lines.split_at_mut(scratch.len());
        let words: &mut [[[i32; 4]; 4]] = cast_slice_mut(inputs);
        for (member, row) in rows.enumerate() {
            s.run(
                #[inline(always)]
                || {
                    let factor = read(row, scratch);
                    let (scale, sum) = quantize(s, scratch, words.iter_mut().map(|line| &mut line[member]));
                    summary[0].0[member] = (scale * factor).to_bits().cast_signed();
                    summary[0].0[4 + member] = sum;
                },
            );
        }
        self.spills.clear();
        s.spill(inputs, self.spills);
    }
}

/// Quantises a matrix into panels, with one scale an output. `read` supplies an output's weights.
pub(crate) fn pack(
    pool: &CpuPool,
    (outputs, inputs): (usize, usize),
    read: impl Fn(usize, &mut [f32]) + Sync,
) -> (Vec<f32>, Vec<PanelStep>) {
    let steps = inputs / LANES;
    let mut scales = vec![0.0; outputs];
    let mut panels: Vec<PanelStep> = bytemuck::zeroed_vec(outputs / PANEL * steps);
    let parts = panels.chunks_mut(steps).zip(scales.chunks_mut(PANEL));
    let fill = |row: &mut Vec<Line>, index, (panel, scales): (&mut [PanelStep], &mut [f32])| {
        row.resize(steps, Line::default());
        let mut words = vec![[0; 4]; steps];
        for (output, scale) in scales.iter_mut().enumerate() {
            read(index * PANEL + output, cast_slice_mut(row));
            let (unit, _) = with_simd!(pool.instructions(), |s| s.run(
                #[inline(always)]
                || {
                    rotate_all(s, row);
                    quantize(s, row, words.iter_mut())
                }
            ));
            *scale = unit / 64.0;
            for (lines, &word) in panel.as_flattened_mut().iter_mut().zip(words.as_flattened()) {
                lines[output / LANES].0[output % LANES] = word;
            }
        }
    };
    pool.session(|| pool.for_each(parts, fill));
    (scales, panels)
}

/// The Hadamard rotation of 64 values. Done twice, it multiplies them by 64.
#[inline(always)]
pub(crate) fn rotated<S: Simd>(s: S, mut v: [S::V; 4]) -> [S::V; 4] {
    for v in &mut v {
        *v = butterfly::<S, 8>(s, butterfly::<S, 4>(s, butterfly::<S, 2>(s, butterfly::<S, 1>(s, *v))));
    }
    let [a, b, c, d] = [s.add(v[0], v[1]), s.sub(v[0], v[1]), s.add(v[2], v[3]), s.sub(v[2], v[3])];
    [s.add(a, c), s.add(b, d), s.sub(a, c), s.sub(b, d)]
}

#[inline(always)]
fn rotate_all<S: Simd>(s: S, row: &mut [Line]) {
    for block in row.as_chunks_mut::<4>().0 {
        let [a, b, c, d] = rotated(s, [s.load(&block[0]), s.load(&block[1]), s.load(&block[2]), s.load(&block[3])]);
        *block = [s.line(a), s.line(b), s.line(c), s.line(d)];
    }
}

/// Rounds `row` and writes it to `out`. Gives the value of one unit, and the sum of all units.
#[inline(always)]
fn quantize<'a, S: Simd>(s: S, row: &[Line], out: impl Iterator<Item = &'a mut [i32; 4]>) -> (f32, i32) {
    // Several peaks, so that no step waits for the one before.
    let (mut highs, mut lows) = ([s.splat(0.0); 2], [s.splat(0.0); 2]);
    for pair in row.as_chunks::<2>().0 {
        for half in 0..2 {
            (highs[half], lows[half]) =
                (s.max(highs[half], s.load(&pair[half])), s.min(lows[half], s.load(&pair[half])));
        }
    }
    let peak = s.max(s.max(highs[0], highs[1]), s.sub(s.splat(0.0), s.min(lows[0], lows[1])));
    let scale = largest(s, peak) / 127.0;
    let inverse = s.splat(if scale > f32::MIN_POSITIVE { scale.recip() } else { 0.0 });
    let mut sum = s.splat(0.0);
    for (line, out) in row.iter().zip(out) {
        let units = round(s, s.mul(s.load(line), inverse));
        sum = s.add(sum, units);
        *out = s.bytes(units);
    }
    (scale, total(s, sum) as i32)
}

/// Lanes `DISTANCE` apart become their sum and their difference.
#[inline(always)]
fn butterfly<S: Simd, const DISTANCE: usize>(s: S, v: S::V) -> S::V {
    let signs = const {
        let mut signs = [1.0; LANES];
        let mut lane = 0;
        while lane < LANES {
            signs[lane | DISTANCE] = -1.0;
            lane += 1;
        }
        Line(signs)
    };
    s.mul_add(v, s.load(&signs), s.exchange::<DISTANCE>(v))
}
