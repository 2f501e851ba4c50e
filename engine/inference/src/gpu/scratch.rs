//! The buffers of a pass. They grow with the passes, and their bindings are kept until they do.

use std::collections::HashMap;

use afsmc_engine_base::Result;
use afsmc_shaders::Kernel;
use wgpu::util::StagingBelt;
use wgpu::{BindGroup, Buffer, BufferUsages};

use super::context::GpuContext;

/// What a buffer holds. The kernels' files give the layouts.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    Embeddings,
    Angles,
    Places,
    Tiles,
    Rows,
    Pages,
    Residual,
    Queries,
    /// An encoder's keys and values.
    Keys,
    Parts,
    Attended,
    Inner,
    Rounded,
    Units,
    /// The rows that go into the output layer.
    Ranked,
    Logits,
    Readback,
}

pub(crate) struct Scratch {
    buffers: [Buffer; Role::Readback as usize + 1],
    /// By kernel, and by which of its uses in a pass it is.
    pub(super) bindings: HashMap<(Kernel, usize), BindGroup>,
    /// Reuses the memory through which a pass goes to the device.
    pub(super) belt: StagingBelt,
}

impl Scratch {
    pub(crate) fn new(context: &GpuContext) -> Self {
        let usage = |index| if index == Role::Readback as usize { BufferUsages::MAP_READ } else { STORAGE };
        Self {
            buffers: std::array::from_fn(|index| context.buffer(64, usage(index))),
            bindings: HashMap::new(),
            belt: StagingBelt::new(context.device.clone(), 1 << 20),
        }
    }

    pub(crate) fn buffer(&self, role: Role) -> &Buffer {
        &self.buffers[role as usize]
    }

    /// What the buffer held may be lost.
    pub(super) fn reserve(&mut self, context: &GpuContext, role: Role, bytes: usize) -> Result<()> {
        if bytes as u64 > self.buffer(role).size() {
            let roomy = bytes.max(1 << 16).next_power_of_two().min(context.largest_buffer()).max(bytes);
            self.buffers[role as usize] = match role {
                Role::Readback => context.buffer(roomy, BufferUsages::MAP_READ),
                _ => context.storage(roomy)?,
            };
            self.bindings.clear();
        }
        Ok(())
    }
}

const STORAGE: BufferUsages = BufferUsages::STORAGE.union(BufferUsages::COPY_SRC);
