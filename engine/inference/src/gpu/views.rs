//! Tells attention what each row sees, and gathers the rows that can share their keys.

use std::ops::Range;

use afsmc_shaders::{PAGE, PART, QUERIES, Shape};
use bytemuck::{Pod, Zeroable};

use crate::backend::Row;

/// As in `attend.wgsl`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Tile {
    shifts: [u32; 4],
    bounds: [u32; 3],
    first_page: u32,
    first: u32,
    count: u32,
    seen: u32,
    origin: u32,
}

/// The rows of a pass, as the kernels take them.
#[derive(Default)]
pub(crate) struct Views {
    /// How many query heads share a key.
    sharing: usize,
    pub(super) tiles: Vec<Tile>,
    /// How many slots each row sees, and the first of its parts.
    pub(super) rows: Vec<[u32; 2]>,
    /// Where each row's key and value go.
    pub(super) places: Vec<u32>,
    pub(super) pages: Vec<u32>,
    /// Those of the rows that have several.
    pub(super) parts: usize,
}

impl Views {
    pub(crate) fn new(shape: &Shape) -> Self {
        Self { sharing: shape.heads / shape.kv_heads, ..Self::default() }
    }

    /// Adds the `rows` of a cache that lies in `pages`.
    pub(super) fn add_cache(&mut self, rows: &[Row], pages: &[u32]) {
        let first_page = self.pages.len() as u32;
        self.pages.extend(pages);
        for row in rows {
            // With its own run last, a row of a ring sees all that the row before it does, in the same order.
            let mut runs: Vec<_> = row.seen().collect();
            runs.sort_by_key(|run| run.contains(&row.slot));
            let place = pages[row.slot / PAGE] as usize * PAGE + row.slot % PAGE;
            self.add_row(&runs, place, Tile { first_page, ..Tile::default() });
        }
    }

    /// Adds a text whose tokens all see each other. Each row's slot is its number.
    pub(crate) fn add_text(&mut self, tokens: usize) {
        let rows = self.rows.len()..self.rows.len() + tokens;
        self.pages.extend(self.pages.len() as u32..rows.end.div_ceil(PAGE) as u32);
        for place in rows.clone() {
            self.add_row(std::slice::from_ref(&rows), place, Tile { origin: rows.start as u32, ..Tile::default() });
        }
    }

    /// The most parts that a row has.
    pub(super) fn most_parts(&self) -> usize {
        self.rows.iter().map(|&[seen, _]| (seen as usize).div_ceil(PART)).max().unwrap_or(1)
    }

    fn add_row(&mut self, runs: &[Range<usize>], place: usize, mut view: Tile) {
        view.bounds = [u32::MAX; 3];
        for (nth, run) in runs.iter().enumerate() {
            if nth > 0 {
                view.bounds[nth - 1] = view.seen;
            }
            view.shifts[nth] = (run.start as u32).wrapping_sub(view.seen);
            view.seen += run.len() as u32;
        }
        let shares_keys = |tile: &Tile| Tile { first: 0, count: 0, seen: view.seen, ..*tile } == view;
        for query in self.rows.len() * self.sharing..(self.rows.len() + 1) * self.sharing {
            match self.tiles.last_mut().filter(|tile| (tile.count as usize) < QUERIES && shares_keys(tile)) {
                Some(tile) => (tile.count, tile.seen) = (tile.count + 1, tile.seen.max(view.seen)),
                None => self.tiles.push(Tile { first: query as u32, count: 1, ..view }),
            }
        }
        self.rows.push([view.seen, self.parts as u32]);
        self.places.push(place as u32);
        if view.seen as usize > PART {
            self.parts += (view.seen as usize).div_ceil(PART);
        }
    }
}
