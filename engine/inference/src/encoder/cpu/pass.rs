//! One pass of the encoder, which a team of threads shares out in strips of 64 columns.
//!
//! A layer has four steps. In each, a member claims strips, quantises the step's input for itself, and then waits
//! until the strips that others have claimed are done. So nobody waits for a member that has not begun.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use afsmc_simd::{Halves, InstructionSet, LANES, Line, Simd, with_simd};
use bytemuck::{cast_slice, cast_slice_mut};
use half::f16;

use super::attention::{HeadAttention, Strip};
use crate::cpu::product::{multiply_panel, panel};
use crate::cpu::quantize::{Quads, rotated};
use crate::cpu::vector::{clamp, exp2, total};
use crate::encoder::layers::{EncoderKernels, EncoderProjection, GELU, forward, score_scale};
use crate::encoder::weights::{DISTANCES, EncoderWeights};
use crate::pool::{TeamJob, pause};
use crate::weights::Matrix;

const STRIP: usize = 4 * LANES;

/// Keeps what one thread writes out of the cache lines that another reads.
#[derive(Default)]
#[repr(align(128))]
struct Padded<T>(T);

/// Activations as `[column / 64][row]`.
struct Strips<T>(Vec<Padded<RwLock<Vec<T>>>>);

/// A strip that is ready to be rounded for the next matrix: times its gain, rotated, and over [`SHRINK`].
/// It is in half precision, since its way to the other cores takes longer than any sum.
type Rotated = [Halves; 2];
const SHRINK: f32 = 8.0;

pub(super) struct EncoderPass {
    weights: Arc<EncoderWeights>,
    instructions: InstructionSet,
    layers: usize,
    team: usize,
    /// The rows of each text.
    texts: Vec<Range<usize>>,
    rows: usize,
    /// The residual stream before its even norms, and before its odd ones.
    sums: [Strips<Strip>; 2],
    attended: Strips<Rotated>,
    inner: Strips<Rotated>,
    /// For each strip, the last step in which it was claimed.
    claims: Vec<Padded<AtomicUsize>>,
    /// How many strips are done, in all steps together.
    done: Padded<AtomicUsize>,
}

/// One member's way through a pass.
struct Member<'a, S> {
    simd: S,
    pass: &'a EncoderPass,
    number: usize,
    step: usize,
    /// How many strips the steps so far have.
    due: usize,
    /// The norm that the residual stream has last been through, and the one that `normalized` holds the result of.
    norm: usize,
    normalized_by: Option<usize>,
    /// `[row][hidden]`
    normalized: Vec<Line>,
    quads: Quads,
    /// The rows of the strip that it is making, and of its queries, keys and values.
    own: Vec<Strip>,
    scratch: Vec<Line>,
    /// For packing: the summed squares of each matrix's inputs.
    energies: Option<Vec<Vec<f32>>>,
}

impl<T: Clone + Default> Strips<T> {
    fn new(width: usize) -> Self {
        Self((0..width / STRIP).map(|_| Padded::default()).collect())
    }

    fn read(&self) -> Vec<RwLockReadGuard<'_, Vec<T>>> {
        self.0.iter().map(|strip| strip.0.read().unwrap_or_else(PoisonError::into_inner)).collect()
    }

    fn write(&self, index: usize, rows: usize) -> RwLockWriteGuard<'_, Vec<T>> {
        let mut strip = self.0[index].0.write().unwrap_or_else(PoisonError::into_inner);
        strip.resize(rows, T::default());
        strip
    }
}

impl EncoderPass {
    pub(super) fn new(
        weights: Arc<EncoderWeights>,
        instructions: InstructionSet,
        tokens: &[Vec<u32>],
        layers: usize,
        team: usize,
    ) -> Self {
        let (hidden, inner, rows) = (weights.config.hidden, weights.config.inner, tokens.iter().map(Vec::len).sum());
        let (sums, mut texts) = ([Strips::new(hidden), Strips::new(hidden)], Vec::<Range<usize>>::new());
        let mut strips: Vec<_> = (0..hidden / STRIP).map(|index| sums[0].write(index, rows)).collect();
        let mut state = vec![Strip::default(); strips.len()];
        for text in tokens {
            let first = texts.last().map_or(0, |last| last.end);
            for (position, &token) in text.iter().enumerate() {
                weights.embed(token, position, cast_slice_mut(&mut state));
                strips.iter_mut().zip(&state).for_each(|(strip, part)| strip[first + position] = *part);
            }
            texts.push(first..first + text.len());
        }
        drop(strips);
        let claims = (0..hidden.max(inner) / STRIP).map(|_| Padded::default()).collect();
        let (attended, inner, done) = (Strips::new(hidden), Strips::new(inner), Padded::default());
        Self { weights, instructions, layers, team, texts, rows, sums, attended, inner, claims, done }
    }

    /// Each text's states, once the pass is done.
    pub(super) fn states(&self) -> Vec<Vec<f32>> {
        with_simd!(self.instructions, |simd| {
            let mut member = Member { norm: 2 * self.layers, ..Member::new(simd, self, 0) };
            member.apply_norm();
            let (all, hidden): (&[f32], _) = (cast_slice(&member.normalized), self.weights.config.hidden);
            self.texts.iter().map(|rows| all[rows.start * hidden..rows.end * hidden].into()).collect()
        })
    }

    pub(super) fn input_energies(&self) -> Vec<Vec<f32>> {
        with_simd!(self.instructions, |simd| {
            let mut member = Member { energies: Some(Vec::new()), ..Member::new(simd, self, 0) };
            forward(&mut member, self.layers);
            member.energies.unwrap_or_default()
        })
    }
}

impl TeamJob for EncoderPass {
    fn work(&self, member: usize) {
        if self.rows > 0 {
            with_simd!(self.instructions, |simd| forward(&mut Member::new(simd, self, member), self.layers));
        }
    }
}

impl<'a, S: Simd> Member<'a, S> {
    fn new(simd: S, pass: &'a EncoderPass, number: usize) -> Self {
        let ((normalized, quads, scratch), own) = (Default::default(), vec![Strip::default(); 4 * pass.rows]);
        Self {
            simd,
            pass,
            number,
            step: 0,
            due: 0,
            norm: 0,
            normalized_by: None,
            normalized,
            quads,
            own,
            scratch,
            energies: None,
        }
    }

    /// Calls `work` for the strips that it can claim: its own run of them, and then the others' from their far ends.
    /// `work` is also given the weights that come after that strip's.
    fn share(&mut self, layer: usize, projection: EncoderProjection, work: impl Fn(&mut Self, Matrix, usize, &[u8])) {
        let pass = self.pass;
        let (matrix, count) = (pass.weights.matrix(layer, projection), self.strips(projection));
        let (home, end) = (self.home(projection), (self.number + 1) * count / pass.team);
        (self.step, self.due) = (self.step + 1, self.due + count);
        let place = (4 * layer + projection as usize + 1) % (4 * pass.layers);
        let following = EncoderProjection::ALL[place % 4];
        let ahead = panel(pass.weights.matrix(place / 4, following), 2 * self.home(following));
        let mut finished = 0;
        for strip in (home..end).chain((0..home).rev()).chain((end..count).rev()) {
            let claim = &pass.claims[strip].0;
            if claim.load(Ordering::Relaxed) >= self.step || claim.fetch_max(self.step, Ordering::Relaxed) >= self.step
            {
                continue;
            }
            if finished == 0 {
                self.quantize(projection, matrix);
            }
            work(
                self,
                matrix,
                strip,
                if (home..end).contains(&(strip + 1)) { panel(matrix, 2 * strip + 2) } else { ahead },
            );
            finished += 1;
        }
        pass.done.0.fetch_add(finished, Ordering::Release);
        let mut idle = 0;
        while pass.done.0.load(Ordering::Acquire) < self.due {
            pause(&mut idle);
        }
    }

    fn strips(&self, projection: EncoderProjection) -> usize {
        let config = &self.pass.weights.config;
        (if projection == EncoderProjection::Up { config.inner } else { config.hidden }) / STRIP
    }

    /// Its first strip.
    fn home(&self, projection: EncoderProjection) -> usize {
        self.number * self.strips(projection) / self.pass.team
    }

    /// Readies all that a step's strips are made from.
    fn quantize(&mut self, projection: EncoderProjection, matrix: Matrix) {
        self.apply_norm();
        let Self { simd: s, pass, normalized, quads, scratch, energies, .. } = self;
        let (s, gain): (S, &[Strip]) = (*s, cast_slice(matrix.gain));
        let strips = match projection {
            EncoderProjection::Qkv | EncoderProjection::Up => Vec::new(),
            EncoderProjection::Output => pass.attended.read(),
            EncoderProjection::Down => pass.inner.read(),
        };
        let normalized: &[Strip] = cast_slice(normalized);
        let lines = 4 * gain.len();
        scratch.resize(scratch.len().max(lines), Line::default());
        let mut squares = energies.as_mut().map(|all| all.push_mut(vec![0.0; matrix.gain.len()]));
        for (index, quad) in quads.reshape(pass.rows, lines).enumerate() {
            quad.fill(
                s,
                4 * index..pass.rows.min(4 * index + 4),
                &mut scratch[..lines],
                #[inline(always)]
                |row, scratch| {
                    let blocks = scratch.as_chunks_mut::<4>().0;
                    for (out, strip) in blocks.iter_mut().zip(&strips) {
                        for line in 0..4 {
                            out[line] = s.line(s.widen(&strip[row][line / 2].0[line % 2]));
                        }
                    }
                    if strips.is_empty() {
                        for (index, out) in blocks.iter_mut().enumerate() {
                            let [a, b, c, d] = weighed(s, &normalized[row * gain.len() + index], &gain[index]);
                            *out = [s.line(a), s.line(b), s.line(c), s.line(d)];
                        }
                    }
                    if let Some(squares) = &mut squares {
                        add_squares(s, squares, blocks);
                    }
                    if strips.is_empty() { 1.0 } else { SHRINK }
                },
            );
        }
    }

    /// Brings `normalized` up to date.
    fn apply_norm(&mut self) {
        if self.normalized_by.replace(self.norm) == Some(self.norm) {
            return;
        }
        let (s, config, strips) = (self.simd, &self.pass.weights.config, self.pass.sums[self.norm % 2].read());
        let (weights, biases) = self.pass.weights.norm(self.norm);
        let (weights, biases): (&[Line], &[Line]) = (cast_slice(weights), cast_slice(biases));
        self.normalized.resize(self.pass.rows * weights.len(), Line::default());
        s.run(
            #[inline(always)]
            || {
                for (row, out) in self.normalized.chunks_mut(weights.len()).enumerate() {
                    let (mut sums, mut squares) = ([s.splat(0.0); 4], [s.splat(0.0); 4]);
                    for (out, strip) in out.as_chunks_mut::<4>().0.iter_mut().zip(&strips) {
                        *out = strip[row];
                        for line in 0..4 {
                            let value = s.load(&out[line]);
                            (sums[line], squares[line]) =
                                (s.add(sums[line], value), s.mul_add(value, value, squares[line]));
                        }
                    }
                    let mean = total(s, s.add(s.add(sums[0], sums[1]), s.add(sums[2], sums[3]))) / config.hidden as f32;
                    let square = total(s, s.add(s.add(squares[0], squares[1]), s.add(squares[2], squares[3])))
                        / config.hidden as f32;
                    let factor = s.splat(((square - mean * mean).max(0.0) + config.epsilon).sqrt().recip());
                    for (line, (weight, bias)) in out.iter_mut().zip(weights.iter().zip(biases)) {
                        let standard = s.mul(s.sub(s.load(line), s.splat(mean)), factor);
                        *line = s.line(s.mul_add(standard, s.load(weight), s.load(bias)));
                    }
                }
            },
        );
    }
}

/// A strip times its gain, rotated.
#[inline(always)]
fn weighed<S: Simd>(s: S, strip: &Strip, gain: &Strip) -> [S::V; 4] {
    let mut v = [s.splat(0.0); 4];
    for line in 0..4 {
        v[line] = s.mul(s.load(&strip[line]), s.load(&gain[line]));
    }
    rotated(s, v)
}

/// Hands a member's rows of strip `index` on to the matrix that reads them.
fn publish<S: Simd>(s: S, rows: &[Strip], (strips, index): (&Strips<Rotated>, usize), reader: Matrix) {
    let (mut out, gain) = (strips.write(index, rows.len()), &cast_slice::<_, Strip>(reader.gain)[index]);
    s.run(
        #[inline(always)]
        || {
            for (out, row) in out.iter_mut().zip(rows) {
                for (line, v) in weighed(s, row, gain).into_iter().enumerate() {
                    out[line / 2].0[line % 2] =
                        s.halve(clamp(s, s.mul(v, s.splat(SHRINK.recip())), f16::MAX.to_f32_const()));
                }
            }
        },
    );
}

/// Adds the squares of a row's inputs, up to a factor, by rotating them back.
#[inline(never)]
fn add_squares<S: Simd>(s: S, sums: &mut [f32], blocks: &[Strip]) {
    let plain = blocks.iter().flat_map(|block| rotated(s, block.map(|line| s.load(&line)))).flat_map(|v| s.line(v).0);
    sums.iter_mut().zip(plain).for_each(|(sum, value)| *sum += value * value);
}

/// Multiplies by the two panels of a strip, and stores what `finish` makes of each line, given its row and its place.
#[inline(always)]
fn multiply_strip<S: Simd>(
    s: S,
    quads: &Quads,
    (matrix, strip, next): (Matrix, usize, &[u8]),
    out: &mut [Strip],
    finish: impl Fn(S::V, usize, usize) -> S::V,
) {
    for (half, next) in [panel(matrix, 2 * strip + 1), next].into_iter().enumerate() {
        multiply_panel(
            s,
            (quads, out.len()),
            (matrix, 2 * strip + half),
            next,
            #[inline(always)]
            |row, [low, high]| {
                out[row][2 * half] = s.line(finish(low, row, 2 * half));
                out[row][2 * half + 1] = s.line(finish(high, row, 2 * half + 1));
            },
        );
    }
}

impl<S: Simd> EncoderKernels for Member<'_, S> {
    /// The pass began with that.
    fn embed(&mut self) {}

    /// It is worked out when it is first needed.
    fn normalize(&mut self, index: usize) {
        self.norm = index;
    }

    fn project(&mut self, layer: usize, projection: EncoderProjection) {
        let (s, pass) = (self.simd, self.pass);
        match projection {
            // A head's queries, keys and values are made by the member that attends with them.
            EncoderProjection::Qkv => {}
            EncoderProjection::Up => self.share(layer, projection, |Self { quads, own, .. }, matrix, strip, next| {
                multiply_strip(
                    s,
                    quads,
                    (matrix, strip, next),
                    &mut own[..pass.rows],
                    #[inline(always)]
                    |x, _, _| {
                        let power = s.mul(x, s.mul_add(s.mul(x, x), s.splat(GELU[1]), s.splat(GELU[0])));
                        s.div(x, s.add(s.splat(1.0), exp2(s, power)))
                    },
                );
                publish(
                    s,
                    &own[..pass.rows],
                    (&pass.inner, strip),
                    pass.weights.matrix(layer, EncoderProjection::Down),
                );
            }),
            EncoderProjection::Output | EncoderProjection::Down => {
                self.share(layer, projection, |member, matrix, strip, next| {
                    let (residual, lines) = (&member.normalized[4 * strip..], pass.weights.config.hidden / LANES);
                    multiply_strip(
                        s,
                        &member.quads,
                        (matrix, strip, next),
                        &mut pass.sums[(member.norm + 1) % 2].write(strip, pass.rows),
                        #[inline(always)]
                        |x, row, line| s.add(x, s.load(&residual[row * lines + line])),
                    );
                })
            }
        }
    }

    fn attend(&mut self, layer: usize) {
        let (s, pass, config) = (self.simd, self.pass, &self.pass.weights.config);
        let (strips, heads) = (config.hidden / STRIP, STRIP / config.head_dim());
        self.share(layer, EncoderProjection::Qkv, |Self { quads, own, scratch, .. }, matrix, strip, next| {
            let (out, qkv) = own.split_at_mut(pass.rows);
            for (part, out) in qkv.chunks_mut(pass.rows).enumerate() {
                let own = part * strips + strip;
                let next = if part < 2 { panel(matrix, 2 * (own + strips)) } else { next };
                multiply_strip(
                    s,
                    quads,
                    (matrix, own, next),
                    out,
                    #[inline(always)]
                    |x, _, _| x,
                );
            }
            for (rows, head) in pass.texts.iter().flat_map(|rows| (0..heads).map(move |head| (rows, head))) {
                let attention = HeadAttention {
                    qkv: [0, 1, 2].map(|part| &qkv[part * pass.rows..][rows.clone()]),
                    first: head * 4 / heads,
                    scale: score_scale(config),
                    biases: pass
                        .weights
                        .distance_biases()
                        .chunks(DISTANCES)
                        .nth(strip * heads + head)
                        .unwrap_or_default(),
                    out: &mut out[rows.clone()],
                    scratch,
                };
                s.run(
                    #[inline(always)]
                    || if heads == 2 { attention.run::<S, 2>(s) } else { attention.run::<S, 4>(s) },
                );
            }
            publish(s, out, (&pass.attended, strip), pass.weights.matrix(layer, EncoderProjection::Output));
        });
    }
}
