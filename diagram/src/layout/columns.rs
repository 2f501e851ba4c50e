//! Places the cells from left to right. Chains of them become straight columns, which their other wires pull at.

use super::Role;
use super::level::{Cell, LOWER, Level, PITCH, UPPER};

/// The least room between two boxes in a row.
const BOX_GAP: f64 = 20.0;
/// A small level is relaxed this often, and a large one as often as the effort allows.
const ROUNDS: std::ops::RangeInclusive<usize> = 10..=300;
const EFFORT: usize = 2_000_000;
/// How hard everything is pulled to the middle, beside a wire's pull of 1. Parts that no wire joins would drift apart.
const GRAVITY: f64 = 0.1;

impl Level {
    pub(super) fn choose_columns(&mut self) {
        let is_region = |&cell: &usize| matches!(self.cells[cell].block, Some((_, Role::Column)));
        // Rows of regions stay under each other, and lines bend around them.
        let shelves = Vec::from_iter(self.rows.iter().filter(|row| row.iter().any(is_region)));
        let is_wrapped = shelves.len() > 1;
        let pinned = Vec::from_iter(shelves.into_iter().flatten().copied().filter(|_| is_wrapped));
        let column = if is_wrapped { (0..self.cells.len()).collect() } else { self.columns() };
        let neighbours = self.rows.iter().flat_map(|row| row.windows(2));
        let apart = neighbours
            .map(|pair| (column[pair[0]], column[pair[1]], distance(&self.cells[pair[0]], &self.cells[pair[1]])));
        let apart = from_the_left(apart.collect(), self.cells.len());
        let pulls: Vec<_> =
            self.wires.iter().filter(|wire| column[wire[UPPER].cell] != column[wire[LOWER].cell]).collect();

        let mut xs = vec![0.0; self.cells.len()];
        separate(&mut xs, &apart);
        for _ in 0..(EFFORT / self.cells.len()).clamp(*ROUNDS.start(), *ROUNDS.end()) {
            let mut forces = vec![(0.0, 0.0); xs.len()];
            for wire in &pulls {
                let [upper, lower] = wire.map(|end| xs[column[end.cell]] + end.offset);
                for (side, force) in [(UPPER, lower - upper), (LOWER, upper - lower)] {
                    let (sum, count) = &mut forces[column[wire[side].cell]];
                    (*sum, *count) = (*sum + force, *count + 1.0);
                }
            }
            xs.iter_mut().zip(forces).for_each(|(x, (sum, count))| *x += (sum - GRAVITY * *x) / (count + 1.0));
            pinned.iter().for_each(|&cell| xs[cell] = 0.0);
            separate(&mut xs, &apart);
        }
        self.cells.iter_mut().zip(column).for_each(|(cell, column)| cell.x = xs[column].round());
    }

    /// For each cell, the topmost one of its column. No two columns cross.
    fn columns(&self) -> Vec<usize> {
        let mut column: Vec<usize> = (0..self.cells.len()).collect();
        for row in &self.rows {
            let mut taken = -1.0;
            for &id in row {
                let cell = &self.cells[id];
                let mut wires = cell.wires[LOWER].iter().map(|&wire| self.wires[wire]);
                let straight = wires.find(|&[upper, lower]| {
                    let above = &self.cells[upper.cell];
                    let is_sole = above.wires[UPPER].len() == 1 && cell.wires[LOWER].len() == 1;
                    let is_start = above.wires[UPPER].len() == 1 && matches!(above.block, Some((_, Role::Dot)));
                    let is_line = above.block.is_none() && cell.block.is_none();
                    (is_sole || is_line || is_start) && above.x > taken && upper.offset == 0.0 && lower.offset == 0.0
                });
                if let Some([upper, _]) = straight {
                    (column[id], taken) = (column[upper.cell], self.cells[upper.cell].x);
                }
            }
        }
        column
    }
}

/// The least distance between the middles of two neighbours.
fn distance(left: &Cell, right: &Cell) -> f64 {
    (left.width + right.width) / 2.0 + if left.block.is_some() && right.block.is_some() { BOX_GAP } else { PITCH }
}

/// The left one, the right one, and the least distance between them.
pub(super) type Apart = (usize, usize, f64);

/// Sorts the rules so that each comes after all those that push its left one.
fn from_the_left(rules: Vec<Apart>, count: usize) -> Vec<Apart> {
    let (mut pushes, mut waits_for) = (vec![Vec::new(); count], vec![0; count]);
    for rule @ (left, right, _) in rules {
        pushes[left].push(rule);
        waits_for[right] += 1;
    }
    let (mut ready, mut sorted): (Vec<usize>, _) = ((0..count).filter(|&id| waits_for[id] == 0).collect(), Vec::new());
    while let Some(left) = ready.pop() {
        for &rule @ (_, right, _) in &pushes[left] {
            sorted.push(rule);
            waits_for[right] -= 1;
            ready.extend((waits_for[right] == 0).then_some(right));
        }
    }
    sorted
}

/// Pushing only to the right keeps every rule, and so does pushing only to the left. So their mean does too.
pub(super) fn separate(xs: &mut [f64], rules: &[Apart]) {
    let mut pushed = xs.to_vec();
    rules.iter().for_each(|&(left, right, least)| pushed[right] = pushed[right].max(pushed[left] + least));
    rules.iter().rev().for_each(|&(left, right, least)| xs[left] = xs[left].min(xs[right] - least));
    xs.iter_mut().zip(pushed).for_each(|(x, pushed)| *x = (*x + pushed) / 2.0);
}
