//! Attention among all the tokens of one text, in single precision.

use afsmc_simd::{LANES, Line, Simd};
use bytemuck::{cast_slice, cast_slice_mut};

use crate::cpu::vector::{exp2, largest, total};
use crate::encoder::config::MOST_TOKENS;

/// Queries that go through the keys together.
const ROWS: usize = 4;

/// One row's part of 64 columns: one head or two.
pub(super) type Strip = [Line; 4];

/// One head of one text.
pub(super) struct HeadAttention<'a> {
    /// The text's queries, keys and values.
    pub qkv: [&'a [Strip]; 3],
    /// The head's first line in a strip.
    pub first: usize,
    pub scale: f32,
    /// By `MOST_TOKENS + key - query`, or none.
    pub biases: &'a [f32],
    pub out: &'a mut [Strip],
    pub scratch: &'a mut Vec<Line>,
}

impl HeadAttention<'_> {
    /// For a head of so many `LINES`.
    #[inline(always)]
    pub(super) fn run<S: Simd, const LINES: usize>(self, s: S) {
        let Self { qkv: [queries, keys, values], first, scale, biases, out, scratch } = self;
        let (count, dimensions, blocks) = (keys.len(), LINES * LANES, keys.len().div_ceil(LANES));
        scratch.resize(scratch.len().max(blocks * (dimensions + ROWS)), Line::default());
        // `[key / 16][dimension][key % 16]`, and `[row][key]`
        let (transposed, scores) = scratch.split_at_mut(blocks * dimensions);
        for (index, key) in keys.iter().enumerate() {
            let key: &[f32] = cast_slice(&key[first..first + LINES]);
            for (line, &value) in transposed[index / LANES * dimensions..].iter_mut().zip(key) {
                line.0[index % LANES] = value;
            }
        }
        for start in (0..count).step_by(ROWS) {
            let mut rows: [&[f32]; ROWS] = [&[]; ROWS];
            for (row, query) in rows.iter_mut().enumerate() {
                *query = &cast_slice(&queries[(start + row).min(count - 1)][first..])[..dimensions];
            }
            for block in 0..blocks {
                let keys = &transposed[block * dimensions..][..dimensions];
                // Two sums a row, so that no product waits for the one before.
                let mut sums = [[s.splat(0.0); 2]; ROWS];
                for pair in 0..dimensions / 2 {
                    for half in 0..2 {
                        let key = s.load(&keys[2 * pair + half]);
                        for row in 0..ROWS {
                            sums[row][half] = s.mul_add(s.splat(rows[row][2 * pair + half]), key, sums[row][half]);
                        }
                    }
                }
                for (row, &[even, odd]) in sums.iter().enumerate() {
                    let place = MOST_TOKENS + block * LANES - (start + row).min(count - 1);
                    let bias =
                        biases.get(place..).and_then(<[f32]>::first_chunk).map_or(Line::default(), |&all| Line(all));
                    scores[row * blocks + block] = s.line(s.mul_add(s.add(even, odd), s.splat(scale), s.load(&bias)));
                }
            }
            let mut totals = [1.0; ROWS];
            for (row, total) in totals.iter_mut().enumerate() {
                *total = softmax(s, &mut scores[row * blocks..][..blocks], count);
            }
            let mut weights: [&[f32]; ROWS] = [&[]; ROWS];
            for (row, weights) in weights.iter_mut().enumerate() {
                *weights = &cast_slice(&scores[row * blocks..])[..count];
            }
            let mut sums = [[s.splat(0.0); LINES]; ROWS];
            for (key, value) in values[..count].iter().enumerate() {
                let value = &value[first..first + LINES];
                for row in 0..ROWS {
                    for line in 0..LINES {
                        sums[row][line] = s.mul_add(s.splat(weights[row][key]), s.load(&value[line]), sums[row][line]);
                    }
                }
            }
            for row in 0..ROWS {
                if let Some(out) = out.get_mut(start + row) {
                    for line in 0..LINES {
                        out[first + line] = s.line(s.mul(sums[row][line], s.splat(totals[row].recip())));
                    }
                }
            }
        }
    }
}

/// Turns the first `count` scores into weights, and gives their total.
#[inline(always)]
fn softmax<S: Simd>(s: S, scores: &mut [Line], count: usize) -> f32 {
    cast_slice_mut(scores)[count..].fill(f32::NEG_INFINITY);
    let mut peak = s.splat(f32::MIN);
    for line in &*scores {
        peak = s.max(peak, s.load(line));
    }
    let peak = s.splat(largest(s, peak));
    let mut sum = s.splat(0.0);
    for line in scores {
        let weights = exp2(s, s.sub(s.load(line), peak));
        sum = s.add(sum, weights);
        *line = s.line(weights);
    }
    total(s, sum)
}
