//! The key-value cache in half precision, and attention over it.
//!
//! Both products run down their shared dimension in order, and hidden slots weigh exactly 0, so a
//! row's result is the same whichever rows share its tile, and wherever its slots lie.

use std::ops::Range;

use afsmc_simd::{Halves, LANES, Line, Simd};
use bytemuck::{cast_slice, cast_slice_mut};
use half::f16;

use super::vector::{Activations, clamp, exp2, largest, total};
use crate::backend::Row;

/// Values in a [`Halves`].
const BLOCK: usize = 2 * LANES;
const LARGEST_HALF: f32 = 65_504.0;

/// The keys and values of one head of one layer.
#[derive(Clone, Default)]
pub(super) struct KvHead {
    /// `[slot / 32][dimension][slot % 32]`
    keys: Vec<Halves>,
    /// `[dimension / 32][slot][dimension % 32]`
    values: Vec<Vec<Halves>>,
}

/// The rows of a pass, as attention sees them.
#[derive(Clone, Copy)]
pub(super) struct Batch<'a> {
    pub rows: &'a [Row],
    pub qkv: &'a Activations,
    /// Each row's cosines and sines.
    pub rope_table: &'a [Line],
    /// Lines in a head.
    pub width: usize,
}

impl Batch<'_> {
    /// Copies `row`'s part of `head` to `out`, turned by its position and times `scale`.
    #[inline(always)]
    fn rotated<S: Simd>(&self, s: S, row: usize, head: usize, scale: f32, out: &mut [Line]) {
        let half = self.width / 2;
        for pair in 0..half {
            let cosine = s.mul(s.load(&self.rope_table[row * self.width + pair]), s.splat(scale));
            let sine = s.mul(s.load(&self.rope_table[row * self.width + half + pair]), s.splat(scale));
            let x = s.load(self.qkv.at(row, head * self.width + pair));
            let y = s.load(self.qkv.at(row, head * self.width + half + pair));
            out[pair] = s.line(s.sub(s.mul(x, cosine), s.mul(y, sine)));
            out[half + pair] = s.line(s.add(s.mul(y, cosine), s.mul(x, sine)));
        }
    }
}

impl KvHead {
    fn reserve(&mut self, slots: usize, dimensions: usize) {
        if self.values.first().is_none_or(|plane| plane.len() < slots) {
            self.keys.resize(slots.div_ceil(BLOCK) * dimensions, Halves::default());
            self.values.resize_with(dimensions / BLOCK, Vec::new);
            self.values.iter_mut().for_each(|plane| plane.resize(slots, Halves::default()));
        }
    }

    /// Copies a slot's key and then its value to `entry`.
    pub(super) fn save(&self, slot: usize, entry: &mut [f16]) {
        let (key, value) = entry.split_at_mut(entry.len() / 2);
        let block = &self.keys[slot / BLOCK * key.len()..];
        key.iter_mut().zip(block).for_each(|(half, line)| *half = line.0.as_flattened()[slot % BLOCK]);
        for (part, plane) in value.chunks_mut(BLOCK).zip(&self.values) {
            part.copy_from_slice(plane[slot].0.as_flattened());
        }
    }

    /// The opposite of [`KvHead::save`].
    pub(super) fn load(&mut self, slot: usize, entry: &[f16]) {
        let (key, value) = entry.split_at(entry.len() / 2);
        self.reserve(slot + 1, key.len());
        let block = &mut self.keys[slot / BLOCK * key.len()..];
        key.iter().zip(block).for_each(|(&half, line)| line.0.as_flattened_mut()[slot % BLOCK] = half);
        for (part, plane) in value.chunks(BLOCK).zip(&mut self.values) {
            plane[slot].0.as_flattened_mut().copy_from_slice(part);
        }
    }

    /// Writes the heads `key` and `value` of some of the batch's `rows` to their slots.
    #[inline(always)]
    pub(super) fn store<S: Simd>(&mut self, s: S, batch: Batch, rows: Range<usize>, [key, value]: [usize; 2]) {
        let dimensions = batch.width * LANES;
        self.reserve(batch.rows[rows.end - 1].end, dimensions);
        let mut rotated = [Line::default(); 8];
        for index in rows {
            let slot = batch.rows[index].slot;
            batch.rotated(s, index, key, 1.0, &mut rotated);
            let block = &mut self.keys[slot / BLOCK * dimensions..][..dimensions];
            for (group, lines) in block.chunks_mut(LANES).enumerate() {
                let halves = s.halve(clamp(s, s.load(&rotated[group]), LARGEST_HALF));
                for (line, half) in lines.iter_mut().zip(halves) {
                    line.0.as_flattened_mut()[slot % BLOCK] = half;
                }
                let values = s.load(batch.qkv.at(index, value * batch.width + group));
                self.values[group / 2][slot].0[group % 2] = s.halve(clamp(s, values, LARGEST_HALF));
            }
        }
    }
}

/// The attention of neighbouring query heads that share their keys and values.
pub(super) struct Attention<'a> {
    pub batch: Batch<'a>,
    pub cached: &'a KvHead,
    pub heads: Range<usize>,
    pub scale: f32,
    /// The heads' columns of a [`Activations`] shaped like the batch's.
    pub out: &'a mut [Line],
    pub scores: &'a mut Vec<Line>,
}

impl Attention<'_> {
    /// A query is one head of one row. They are numbered row by row.
    pub(super) fn run<S: Simd>(mut self, s: S, rows: Range<usize>) {
        let mut queries = rows.start * self.heads.len()..rows.end * self.heads.len();
        while !queries.is_empty() {
            let most = if S::WIDE { 8 } else { 4 };
            let tile = queries.start..queries.end.min(queries.start + most);
            queries.start = tile.end;
            match tile.len() {
                1 => s.run(
                    #[inline(always)]
                    || self.tile::<S, 1, 2>(s, tile),
                ),
                _ if !S::WIDE => s.run(
                    #[inline(always)]
                    || self.tile::<S, 4, 1>(s, tile),
                ),
                2..=4 => s.run(
                    #[inline(always)]
                    || self.tile::<S, 4, 2>(s, tile),
                ),
                _ => s.run(
                    #[inline(always)]
                    || self.tile::<S, 8, 2>(s, tile),
                ),
            }
        }
    }

    /// Up to `ROWS` queries, against `VECTORS` vectors at a time.
    #[inline(always)]
    fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(&mut self, s: S, tile: Range<usize>) {
        let Self { batch, cached, .. } = *self;
        let heads = self.heads.len();
        let rows = &batch.rows[tile.start / heads..=(tile.end - 1) / heads];
        let (slots, skipped) = (rows[rows.len() - 1].end, hidden_from_all(rows));
        let lines = (slots.next_multiple_of(BLOCK) - skipped.len()) / LANES;
        let stride = lines + 1;
        self.scores.resize(self.scores.len().max((ROWS + 1) * stride), Line::default());
        let (scores, spare) = self.scores.split_at_mut(ROWS * stride);

        let mut queries = [[Line::default(); 8]; ROWS];
        for (index, query) in tile.clone().enumerate() {
            batch.rotated(s, query / heads, self.heads.start + query % heads, self.scale, &mut queries[index]);
        }
        let (dimensions, zeros) = (batch.width * LANES, [[s.splat(0.0); VECTORS]; ROWS]);
        for line in (0..lines).step_by(VECTORS) {
            let block = line / 2 + if line * LANES < skipped.start { 0 } else { skipped.len() / BLOCK };
            let keys = &cached.keys[block * dimensions..][..dimensions];
            let sums = weigh(s, zeros, queries.as_flattened(), 8, keys, line % 2);
            for (row, sums) in sums.iter().enumerate() {
                for (offset, &sum) in sums.iter().enumerate() {
                    scores[row * stride + line + offset] = s.line(sum);
                }
            }
        }

        let mut totals = [1.0; ROWS];
        for (index, query) in tile.clone().enumerate() {
            let scores = &mut scores[index * stride..][..lines];
            totals[index] = softmax(s, scores, &batch.rows[query / heads], &skipped, spare);
        }

        for group in (0..batch.width).step_by(VECTORS) {
            let values = &cached.values[group / 2];
            let early = weigh(s, zeros, scores, stride, &values[..skipped.start], group % 2);
            let sums =
                weigh(s, early, &scores[skipped.start / LANES..], stride, &values[skipped.end..slots], group % 2);
            for (index, sums) in sums.iter().enumerate() {
                let query = tile.start + index;
                for (offset, &sum) in sums.iter().enumerate().filter(|_| query < tile.end) {
                    let column = query % heads * batch.width + group + offset;
                    let mean = s.mul(sum, s.splat(totals[index].recip()));
                    self.out[column * batch.qkv.stride + query / heads] = s.line(mean);
                }
            }
        }
    }
}

/// The longest run of whole blocks that none of `rows` sees. In a batch it holds the earlier prompts.
fn hidden_from_all(rows: &[Row]) -> Range<usize> {
    let common = |nth: usize| {
        let gaps = rows.iter().map(|row| &row.gaps[nth]);
        let all = gaps.fold(0..usize::MAX, |all, gap| all.start.max(gap.start)..all.end.min(gap.end));
        all.start.next_multiple_of(BLOCK)..all.end / BLOCK * BLOCK
    };
    (0..rows[0].gaps.len()).map(common).filter(|run| !run.is_empty()).max_by_key(Range::len).unwrap_or(0..0)
}

/// For each row of `weights`, adds to `sums` the weighted sum of `lines`, from their vector `first` on.
#[inline(always)]
fn weigh<S: Simd, const ROWS: usize, const VECTORS: usize>(
    s: S,
    mut sums: [[S::V; VECTORS]; ROWS],
    weights: &[Line],
    stride: usize,
    lines: &[Halves],
    first: usize,
) -> [[S::V; VECTORS]; ROWS] {
    let first = first.min(2 - VECTORS);
    let mut rows: [&[f32]; ROWS] = [&[]; ROWS];
    for (index, row) in rows.iter_mut().enumerate() {
        *row = &cast_slice(&weights[index * stride..])[..lines.len()];
    }
    for (index, line) in lines.iter().enumerate() {
        let mut vectors = [s.splat(0.0); VECTORS];
        for (offset, vector) in vectors.iter_mut().enumerate() {
            *vector = s.widen(&line.0[first + offset]);
        }
        for row in 0..ROWS {
            let weight = s.splat(rows[row][index]);
            for offset in 0..VECTORS {
                sums[row][offset] = s.mul_add(weight, vectors[offset], sums[row][offset]);
            }
        }
    }
    sums
}

/// Turns scores into weights, 0 for the slots that `row` does not see, and gives their total. The `skipped` slots have none.
#[inline(always)]
fn softmax<S: Simd>(s: S, scores: &mut [Line], row: &Row, skipped: &Range<usize>, spare: &mut [Line]) -> f32 {
    let place = |slot: usize| if slot <= skipped.start { slot } else { slot - skipped.len() };
    let flat: &mut [f32] = cast_slice_mut(scores);
    for gap in row.gaps.iter().filter(|gap| !gap.is_empty()) {
        flat[place(gap.start)..place(gap.end)].fill(f32::NEG_INFINITY);
    }
    flat[place(row.end)..].fill(f32::NEG_INFINITY);
    let mut peak = s.splat(f32::MIN);
    for line in &*scores {
        peak = s.max(peak, s.load(line));
    }
    let peak = s.splat(largest(s, peak));
    let mut sum = s.splat(0.0);
    for line in &mut *scores {
        let weights = exp2(s, s.sub(s.load(line), peak));
        sum = s.add(sum, weights);
        *line = s.line(weights);
    }
    if row.gaps.iter().any(|gap| gap.len() % LANES != 0) {
        // Such a gap moves the weights after it to other lanes, which would round the total otherwise.
        let (flat, closed): (&[f32], &mut [f32]) = (cast_slice(scores), cast_slice_mut(spare));
        let mut count = 0;
        for run in row.seen() {
            closed[count..][..run.len()].copy_from_slice(&flat[place(run.start)..][..run.len()]);
            count += run.len();
        }
        closed[count..count.next_multiple_of(LANES)].fill(0.0);
        sum = s.splat(0.0);
        for line in &spare[..count.div_ceil(LANES)] {
            sum = s.add(sum, s.load(line));
        }
    }
    total(s, sum)
}
