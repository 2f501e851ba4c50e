//! The transformer's steps on the CPU, for one batch of rows.

use std::ops::Range;

use afsmc_simd::{LANES, Line, Simd};
use bytemuck::{cast_slice, cast_slice_mut};

use super::Cpu;
use super::attention::{Attention, Batch, KvHead};
use super::product::multiply;
use super::quantize::Quads;
use super::vector::{Activations, total};
use crate::backend::Row;
use crate::transformer::{Buffer, Kernels, Projection, query_scale, rms_factor};

/// The activations of a batch. They are kept between passes, to save allocating them.
#[derive(Default)]
pub(super) struct Workspace {
    /// One for each [`Buffer`].
    pub buffers: [Activations; 4],
    pub quads: Quads,
    rope_table: Vec<Line>,
}

/// Sees the input of each projection before it is quantised.
pub(super) type Observer<'a> = &'a mut (dyn FnMut(usize, Projection, &Activations) + Send);

pub(super) struct Pass<'a, 'o, S> {
    pub simd: S,
    pub cpu: &'a Cpu,
    pub space: &'a mut Workspace,
    /// Each cache as `[layer][head]`, with its rows.
    pub caches: Vec<(&'a mut [Vec<KvHead>], Range<usize>)>,
    /// Those that are being computed.
    pub rows: Vec<Row>,
    /// `[row][hidden]`
    pub embeddings: &'a [f32],
    /// The rows whose output is read. In the end they are the first.
    pub reads: &'a [usize],
    pub observer: Observer<'o>,
}

impl<S: Simd> Pass<'_, '_, S> {
    /// Takes each head of the queries and keys through an RMS norm.
    fn normalise_heads(&mut self, norms: &[Line]) {
        let (s, config, rows) = (self.simd, self.cpu.weights.config(), self.rows.len());
        let Activations { lines, stride } = &mut self.space.buffers[Buffer::Qkv as usize];
        let (queries, keys) = norms.split_at(norms.len() / 2);
        let heads = lines.chunks_mut(keys.len() * *stride).take(config.heads + config.kv_heads);
        self.cpu.pool.for_each(heads, |(): &mut (), head, lines| {
            let weights = if head < config.heads { queries } else { keys };
            s.run(
                #[inline(always)]
                || {
                    for row in 0..rows {
                        let mut squares = s.splat(0.0);
                        for line in lines[row..].iter().step_by(*stride) {
                            squares = s.mul_add(s.load(line), s.load(line), squares);
                        }
                        let factor = s.splat(rms_factor(total(s, squares), config.head_dim, config.epsilon));
                        for (line, weight) in lines[row..].iter_mut().step_by(*stride).zip(weights) {
                            *line = s.line(s.mul(s.mul(s.load(line), factor), s.load(weight)));
                        }
                    }
                },
            );
        });
    }
}

impl<S: Simd> Kernels for Pass<'_, '_, S> {
    fn embed(&mut self) {
        let config = self.cpu.weights.config();
        for (buffer, kind) in self.space.buffers.iter_mut().zip(Buffer::ALL) {
            buffer.reshape(self.rows.len(), kind.width(config));
        }
        let residual = &mut self.space.buffers[Buffer::Residual as usize];
        for (row, embedding) in self.embeddings.chunks(config.hidden).enumerate() {
            for (group, &values) in cast_slice::<_, [f32; LANES]>(embedding).iter().enumerate() {
                residual.lines[group * residual.stride + row] = Line(values);
            }
        }
        self.space.rope_table.resize(self.rows.len() * config.head_dim / LANES, Line::default());
        let rope_table = cast_slice_mut(&mut self.space.rope_table).chunks_mut(config.head_dim);
        for (angles, row) in rope_table.zip(&self.rows) {
            self.cpu.rope.fill(row.position, angles);
        }
    }

    fn project(&mut self, layer: usize, projection: Projection) {
        let Workspace { buffers, quads, .. } = &mut *self.space;
        let on = (self.simd, &*self.cpu.pool);
        let matrix = self.cpu.weights.matrix(layer, projection);
        let (source, target) = (projection.source(), projection.target());
        (self.observer)(layer, projection, &buffers[source as usize]);
        let epsilon = (source == Buffer::Residual).then_some(self.cpu.weights.config().epsilon);
        quads.fill(on, &buffers[source as usize], 0..self.rows.len(), matrix.gain, epsilon);
        multiply(on, quads, matrix, (&mut buffers[target as usize], target), 0..self.rows.len());
        if !matrix.head_norms.is_empty() {
            self.normalise_heads(cast_slice(matrix.head_norms));
        }
    }

    fn store(&mut self, layer: usize) {
        let (s, config) = (self.simd, self.cpu.weights.config());
        let (qkv, rope_table) = (&self.space.buffers[Buffer::Qkv as usize], &self.space.rope_table);
        let batch = Batch { rows: &self.rows, qkv, rope_table, width: config.head_dim / LANES };
        let heads = self.caches.iter_mut().flat_map(|(cache, rows)| cache[layer].iter_mut().map(|head| (head, &*rows)));
        self.cpu.pool.for_each(heads.collect::<Vec<_>>().into_iter(), |(): &mut (), index, (head, rows)| {
            let key = config.heads + index % config.kv_heads;
            s.run(
                #[inline(always)]
                || head.store(s, batch, rows.clone(), [key, key + config.kv_heads]),
            );
        });
    }

    fn attend(&mut self, layer: usize) {
        let (s, config) = (self.simd, self.cpu.weights.config());
        let Workspace { buffers: [_, qkv, attended, _], rope_table, .. } = &mut *self.space;
        let batch = Batch { rows: &self.rows, qkv, rope_table, width: config.head_dim / LANES };
        let (caches, scale) = (&self.caches, query_scale(config));
        // Few rows cannot fill a tile, so heads join them, for as long as each thread still gets some.
        let sharing = config.heads / config.kv_heads;
        let most =
            if self.rows.len() < 8 * caches.len() { sharing.min(config.heads / self.cpu.pool.threads()) } else { 1 };
        let joined = (1..=most).rfind(|&count| sharing.is_multiple_of(count)).unwrap_or(1);
        let columns = attended.lines.chunks_mut(joined * batch.width * attended.stride);
        self.cpu.pool.for_each(columns, |scores, index, out| {
            for (cache, rows) in caches {
                let (heads, cached) = (index * joined..(index + 1) * joined, &cache[layer][index * joined / sharing]);
                Attention { batch, cached, heads, scale, out, scores }.run(s, rows.clone());
            }
        });
    }

    fn narrow(&mut self) -> bool {
        let (reads, width) = (self.reads, self.cpu.weights.config().head_dim / LANES);
        let Workspace { buffers: [residual, qkv, ..], rope_table, .. } = &mut *self.space;
        for Activations { lines, stride } in [residual, qkv] {
            for group in lines.chunks_mut(*stride) {
                reads.iter().enumerate().for_each(|(to, &from)| group[to] = group[from]);
            }
        }
        for (to, &from) in reads.iter().enumerate() {
            rope_table.copy_within(from * width..(from + 1) * width, to * width);
        }
        for (_, rows) in &mut self.caches {
            let [start, end] = [rows.start, rows.end].map(|bound| reads.partition_point(|&read| read < bound));
            *rows = start..end;
        }
        self.rows = reads.iter().map(|&read| self.rows[read].clone()).collect();
        !reads.is_empty()
    }
}
