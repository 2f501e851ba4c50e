//! Records one pass. The device gets it in pieces, and works on each while the next is recorded.

use std::ops::Range;

use afsmc_engine_base::{EngineError, Result, lock};
use afsmc_shaders::{Epilogue, Kernel, TALLEST_TILE, Tiling};
use bytemuck::cast_slice;
use wgpu::{Buffer, BufferSize, CommandEncoder, ComputePass};

use super::network::Network;
use super::scratch::{Role, Scratch};
use super::tiling::tiling;
use super::views::Views;
use crate::backend::GpuWork;

/// With more rows than this, a submit costs next to nothing beside a layer.
const MANY_ROWS: usize = 512;

/// A buffer that a kernel is given.
#[derive(Clone, Copy)]
pub(crate) enum Bound<'a> {
    Scratch(Role),
    Other(&'a Buffer),
}

pub(crate) struct Recorder<'a> {
    network: &'a Network,
    scratch: &'a mut Scratch,
    /// It is open between copies and submits.
    pass: Option<ComputePass<'static>>,
    commands: CommandEncoder,
    rows: usize,
    tiles: usize,
    parts: usize,
    work: GpuWork,
}

impl<'a> Recorder<'a> {
    /// Begins a pass over `views`. It needs so many bytes in the `other` buffers, and sends some of them their `contents`.
    pub(crate) fn new(
        network: &'a Network,
        scratch: &'a mut Scratch,
        mut views: Views,
        other: &[(Role, usize)],
        contents: &[(Role, &[u8])],
    ) -> Result<Self> {
        let (context, shape, rows) = (&network.context, &network.shape, views.rows.len());
        let padded = rows.next_multiple_of(TALLEST_TILE);
        // The rows that fill up a tile go nowhere.
        views.places.resize(padded, u32::MAX);
        let described: [(Role, &[u8]); 4] = [
            (Role::Places, cast_slice(&views.places)),
            (Role::Tiles, cast_slice(&views.tiles)),
            (Role::Rows, cast_slice(&views.rows)),
            (Role::Pages, cast_slice(&views.pages)),
        ];
        let contents = || described.iter().chain(contents);
        let widest = network.matrices.iter().take(4).map(|matrix| matrix.product.inputs.width).max().unwrap_or(0);
        let queries = 4 * shape.heads * shape.head_dim;
        let by_rows = [
            (Role::Angles, 4 * shape.head_dim),
            (Role::Residual, 4 * shape.hidden),
            (Role::Queries, queries),
            (Role::Attended, queries),
            (Role::Inner, 4 * widest),
            (Role::Rounded, widest),
            (Role::Units, 4),
        ];
        let sizes = by_rows.into_iter().map(|(role, bytes)| (role, padded * bytes));
        let sizes = sizes.chain([(Role::Parts, views.parts * network.part_bytes())]).chain(other.iter().copied());
        for (role, bytes) in sizes.chain(contents().map(|(role, bytes)| (*role, bytes.len()))) {
            scratch.reserve(context, role, bytes)?;
        }

        let (mut commands, mut work) = (context.encoder(), GpuWork { passes: 1, ..GpuWork::default() });
        for &(role, bytes) in contents() {
            let Some(size) = BufferSize::new(bytes.len() as u64) else { continue };
            let target = scratch.buffer(role).clone();
            let slice = scratch.belt.allocate(size, BufferSize::MIN);
            context.check()?;
            slice.get_mapped_range_mut().map_err(|cause| EngineError::Gpu(cause.to_string()))?.copy_from_slice(bytes);
            commands.copy_buffer_to_buffer(slice.buffer(), slice.offset(), &target, 0, size.get());
            work.sent += size.get();
        }
        scratch.belt.finish_and_recall_on_submit(&commands);
        let (tiles, parts) = (views.tiles.len(), views.most_parts());
        Ok(Self { network, scratch, pass: None, commands, rows, tiles, parts, work })
    }

    /// Submits what has been recorded, before some layers. The first piece is short, so that the device starts soon.
    /// With many rows all are, or a slow device would look hung to its driver.
    pub(crate) fn begin_layer(&mut self, layer: usize) {
        if layer == 2 || layer % 12 == 8 || (layer > 0 && self.rows > MANY_ROWS) {
            self.pass = None;
            let context = &self.network.context;
            context.queue.submit([std::mem::replace(&mut self.commands, context.encoder()).finish()]);
            self.work.submits += 1;
        }
    }

    /// Runs `kernel` on all rows. Each of its uses in a pass has a `number` of its own, and always the same buffers.
    pub(crate) fn run(&mut self, kernel: Kernel, number: usize, inputs: &[Bound], outputs: &[Bound]) {
        self.dispatch((kernel, number), [self.rows, 1], [inputs, &[], outputs]);
    }

    /// Multiplies all rows by one of the network's matrices. Where its epilogue needs a `cache`, that must be given.
    pub(crate) fn multiply(&mut self, index: usize, source: Role, cache: Bound) {
        let Network { matrices, context, .. } = self.network;
        let product = matrices[index].product;
        let outputs: &[Bound] = match product.epilogue {
            Epilogue::Heads => &heads_outputs(cache),
            Epilogue::Add => &[Bound::Scratch(Role::Residual)],
            Epilogue::Store | Epilogue::Gate | Epilogue::Gelu => &[Bound::Scratch(Role::Inner)],
        };
        self.multiply_rows(index, (self.rows, tiling(product, self.rows, context.is_discrete)), source, outputs);
    }

    pub(super) fn multiply_rows(
        &mut self,
        index: usize,
        (rows, tiling): (usize, Tiling),
        source: Role,
        outputs: &[Bound],
    ) {
        let matrix = &self.network.matrices[index];
        let mut inputs = [Bound::Scratch(source), Bound::Other(&matrix.gain)];
        if !tiling.rounds() {
            let rounded = [Role::Rounded, Role::Units].map(Bound::Scratch);
            self.dispatch((Kernel::Round(matrix.product.inputs), index), [rows, 1], [&inputs, &[], &rounded]);
            inputs = rounded;
        }
        let weights = [&matrix.panels, &matrix.columns].map(Bound::Other);
        self.dispatch((Kernel::Multiply(matrix.product, tiling), index), [rows, 1], [&inputs, &weights, outputs]);
        self.work.weights += matrix.panels.size() + matrix.columns.size();
    }

    /// `biases` are read only if the shape has distances.
    pub(crate) fn attend(&mut self, layer: usize, cache: Bound, biases: Bound) {
        let [tiles, rows, pages, queries, attended, parts] =
            [Role::Tiles, Role::Rows, Role::Pages, Role::Queries, Role::Attended, Role::Parts].map(Bound::Scratch);
        let inputs = [tiles, rows, pages, queries, cache, biases];
        self.dispatch((Kernel::Attend, layer), [self.tiles, self.parts], [&inputs, &[], &[attended, parts]]);
        if self.parts > 1 {
            self.run(Kernel::Merge, 0, &[rows, parts], &[attended]);
        }
    }

    /// Copies some `floats` of one buffer to another, from its float `place` on.
    pub(super) fn copy(&mut self, source: Role, floats: Range<usize>, target: Role, place: usize) {
        self.pass = None;
        let [start, place, size] = [floats.start, place, floats.len()].map(|floats| 4 * floats as u64);
        self.commands.copy_buffer_to_buffer(
            self.scratch.buffer(source),
            start,
            self.scratch.buffer(target),
            place,
            size,
        );
    }

    /// Has `floats` read back as they are now. Gives their place in what [`Self::finish`] returns.
    pub(crate) fn read(&mut self, source: Role, floats: Range<usize>) -> Range<usize> {
        let place = self.work.received as usize / 4;
        self.copy(source, floats.clone(), Role::Readback, place);
        self.work.received += 4 * floats.len() as u64;
        place..place + floats.len()
    }

    /// Waits for the whole pass.
    pub(crate) fn finish(self) -> Result<Vec<f32>> {
        let Self { network, scratch, pass, commands, work, .. } = self;
        drop(pass);
        *lock(&network.work) += GpuWork { submits: work.submits + 1, ..work };
        network.context.read(commands, scratch.buffer(Role::Readback), work.received)
    }

    fn dispatch(&mut self, key @ (kernel, _): (Kernel, usize), [rows, depth]: [usize; 2], parts: [&[Bound]; 3]) {
        let (Network { context, shape, .. }, pipeline) = (self.network, &self.network.pipelines[&kernel]);
        if !self.scratch.bindings.contains_key(&key) {
            let buffers = parts.map(|part| part.iter().map(|bound| bound.buffer(self.scratch)).collect::<Vec<_>>());
            let bindings = context.bind(pipeline, buffers.each_ref().map(Vec::as_slice));
            self.scratch.bindings.insert(key, bindings);
        }
        let pass =
            self.pass.get_or_insert_with(|| self.commands.begin_compute_pass(&Default::default()).forget_lifetime());
        pass.set_pipeline(pipeline);
        pass.set_bind_group(0, &self.scratch.bindings[&key], &[]);
        let [x, y] = kernel.grid(shape, rows);
        pass.dispatch_workgroups(x as u32, y as u32, depth as u32);
        self.work.dispatches += 1;
    }
}

impl<'a> Bound<'a> {
    fn buffer(self, scratch: &'a Scratch) -> &'a Buffer {
        match self {
            Self::Scratch(role) => scratch.buffer(role),
            Self::Other(buffer) => buffer,
        }
    }
}

/// The buffers of `heads.wgsl`.
pub(super) fn heads_outputs(cache: Bound) -> [Bound; 4] {
    [Bound::Scratch(Role::Places), Bound::Scratch(Role::Angles), Bound::Scratch(Role::Queries), cache]
}
