//! Which way to multiply so many rows. The shapes are the best of those that were timed on an H100.

use afsmc_shaders::{Epilogue, Product, Tiling};

/// The most rows for each kind of tiling but the last.
const ONE_ROW: usize = 1;
const NARROW: usize = 32;
const WIDE: usize = 128;
const MIXED_TILES: usize = 1024;

/// A dispatch that only rounds costs a large card about as much as rounding this many values over again.
const ROUNDED_AGAIN: usize = 2_500_000;
/// The most tasks that a thread holds in its registers while it rounds.
const MOST_TURNS: usize = 4;

pub(super) fn tiling(product: Product, rows: usize, is_discrete: bool) -> Tiling {
    let steps = product.inputs.width / 16;
    // The most threads that share a sum. Models' widths tend to be multiples of 960 or of 1,024.
    let shares = if steps.is_multiple_of(64) { 64 } else { 60 };
    let (tile, outputs, shares) = match (rows, product.epilogue) {
        (..=ONE_ROW, Epilogue::Gate) => (1, 16, shares),
        (..=ONE_ROW, _) => (1, 8, shares),
        (..=NARROW, _) => (4, 16, shares / 2),
        (..=WIDE, _) => (4, 64, shares / 4),
        (..=MIXED_TILES, Epilogue::Add) => return Tiling::ManyRows { rows: 32 },
        (..=MIXED_TILES, Epilogue::Gate | Epilogue::Gelu) => return Tiling::ManyRows { rows: 64 },
        _ => return Tiling::ManyRows { rows: 128 },
    };
    let rounded = rows.next_multiple_of(tile) * product.inputs.width * (product.outputs / outputs);
    let is_cheap = rounded <= if is_discrete { ROUNDED_AGAIN } else { ROUNDED_AGAIN / 8 };
    let fits = tile * steps <= (MOST_TURNS * outputs / 4 * shares).min(640);
    Tiling::FewRows { rows: tile, outputs, shares, rounds: is_cheap && fits }
}

/// For the output layer, whose few rows are ranked. Narrower workgroups could be too many for one grid.
pub(super) const RANKING: Tiling = Tiling::FewRows { rows: 4, outputs: 64, shares: 15, rounds: false };

/// Every tiling that `product` gets with up to `most` rows.
pub(super) fn tilings(product: Product, most: usize, is_discrete: bool) -> Vec<Tiling> {
    let counts = (1..=WIDE + 1).chain([MIXED_TILES + 1]).filter(|&rows| rows <= most);
    let mut all: Vec<_> = counts.map(|rows| tiling(product, rows, is_discrete)).collect();
    all.dedup();
    all
}
