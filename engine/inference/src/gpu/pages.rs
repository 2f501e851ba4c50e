//! The keys and values of all of a model's caches, in one buffer a layer. So one dispatch can serve them all.

use afsmc_engine_base::Result;
use afsmc_shaders::PAGE;
use wgpu::Buffer;

use super::network::Network;

const FIRST_PAGES: usize = 16;

pub(super) struct PagePool {
    /// One for each layer.
    pub layers: Vec<Buffer>,
    /// How many pages they hold.
    size: usize,
    free: Vec<u32>,
}

impl PagePool {
    pub(super) fn new(network: &Network, layers: usize) -> Result<Self> {
        let layer = |_| network.context.storage(FIRST_PAGES * PAGE * network.slot_bytes());
        let free = (0..FIRST_PAGES as u32).rev().collect();
        Ok(Self { layers: (0..layers).map(layer).collect::<Result<_>>()?, size: FIRST_PAGES, free })
    }

    /// Makes `pages` cover so many `slots`. True if the layers are other buffers afterwards.
    pub(super) fn extend(&mut self, network: &Network, pages: &mut Vec<u32>, slots: usize) -> Result<bool> {
        let wanted = slots.div_ceil(PAGE).saturating_sub(pages.len());
        let lacking = wanted.saturating_sub(self.free.len());
        if lacking > 0 {
            self.grow(network, self.size + lacking)?;
        }
        pages.extend(self.free.drain(self.free.len() - wanted..).rev());
        Ok(lacking > 0)
    }

    pub(super) fn take_back(&mut self, pages: Vec<u32>) {
        self.free.extend(pages.into_iter().rev());
    }

    /// By half at least, where a buffer may be that large. A layer at a time, so that little is there twice.
    fn grow(&mut self, network: &Network, needed: usize) -> Result<()> {
        let (context, page_bytes) = (&network.context, PAGE * network.slot_bytes());
        let size = needed.max((self.size * 3 / 2).min(context.largest_buffer() / page_bytes));
        for layer in &mut self.layers {
            let (larger, mut commands) = (context.storage(size * page_bytes)?, context.encoder());
            commands.copy_buffer_to_buffer(layer, 0, &larger, 0, (self.size * page_bytes) as u64);
            context.finish(commands)?;
            *layer = larger;
        }
        self.free.splice(..0, (self.size as u32..size as u32).rev());
        self.size = size;
        Ok(())
    }
}
