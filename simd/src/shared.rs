//! What the sets that are written with intrinsics have in common.

use crate::{Simd, Tile};

/// The addresses to fetch, one with each word of a panel.
pub(crate) struct Ahead {
    address: *const u8,
    stride: usize,
}

impl Ahead {
    #[inline(always)]
    pub(crate) fn new(bytes: &[u8], tile: &Tile) -> Self {
        Self { address: bytes.as_ptr(), stride: bytes.len() / (tile.panel.len() * 4) }
    }

    #[inline(always)]
    pub(crate) fn next(&mut self) -> *const u8 {
        let address = self.address;
        self.address = address.wrapping_add(self.stride);
        address
    }
}

/// [`Simd::products`] for narrow registers, which hold four rows against half a panel.
///
/// `block` is given the quad, the half and its share of the weights to fetch.
#[inline(always)]
pub(crate) fn by_blocks<S: Simd, const ROWS: usize>(
    s: S,
    tile: &Tile,
    block: impl Fn(usize, usize, &[u8]) -> [S::V; 4],
) -> [[S::V; 2]; ROWS] {
    let mut products = [[s.splat(0.0); 2]; ROWS];
    let share = tile.ahead.len() / (2 * ROWS.div_ceil(4));
    for (quad, rows) in products.chunks_mut(4).enumerate() {
        for half in 0..2 {
            let ahead = &tile.ahead[(quad * 2 + half) * share..][..share];
            let sums = block(quad, half, ahead);
            for (row, products) in rows.iter_mut().enumerate() {
                products[half] = sums[row];
            }
        }
    }
    products
}

/// Defines [`Simd`] methods whose bodies are intrinsics of the implementing instruction set.
macro_rules! intrinsics {
    ($(fn $name:ident $(<const $n:ident: usize>)? ($($arg:ident: $kind:ty),*) -> $result:ty $body:block)*) => {$(
        #[inline(always)]
        fn $name $(<const $n: usize>)? (self, $($arg: $kind),*) -> $result {
            // SAFETY: `self` proves that the instructions exist, and no body dereferences a pointer.
            unsafe { $body }
        }
    )*};
}
pub(crate) use intrinsics;
