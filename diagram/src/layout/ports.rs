//! Chooses where each wire meets its box: straight across if it can, and clear of the other wires.

use super::columns::separate;
use super::level::{End, LOWER, Level, PITCH, UPPER};

impl Level {
    pub(super) fn choose_ports(&mut self) {
        for cell in 0..self.cells.len() {
            [UPPER, LOWER].into_iter().for_each(|side| self.spread(cell, side));
        }
    }

    /// Fixes the free ends along one side of a cell.
    fn spread(&mut self, cell: usize, side: usize) {
        let (mut free, fixed): (Vec<usize>, Vec<usize>) =
            self.cells[cell].wires[side].iter().partition(|&&wire| self.wires[wire][side].is_free);
        let Some(&any) = free.first() else { return };
        let (least, most) = self.reach(self.wires[any][side]);
        let other_end = |wire: usize| self.x_of(self.wires[wire][1 - side]);
        free.sort_by(|&one, &other| other_end(one).total_cmp(&other_end(other)));
        let mut xs: Vec<f64> =
            free.iter().map(|&wire| self.wish(self.wires[wire][side], self.wires[wire][1 - side])).collect();
        separate(&mut xs, &(1..free.len()).map(|right| (right - 1, right, PITCH)).collect::<Vec<_>>());
        let mut gates: Vec<f64> = fixed.iter().map(|&wire| self.x_of(self.wires[wire][side])).collect();
        gates.sort_by(f64::total_cmp);
        for (position, (&wire, x)) in free.iter().zip(xs).enumerate() {
            let (before, after) = (position as f64 * PITCH, (free.len() - 1 - position) as f64 * PITCH);
            let x = clear_of(&gates, x.max(least + before).min(most - after));
            self.wires[wire][side] = End { cell, offset: x - self.cells[cell].x, is_free: false };
        }
    }

    /// The leftmost and the rightmost place for an end.
    fn reach(&self, end: End) -> (f64, f64) {
        let cell = &self.cells[end.cell];
        let half = (cell.width / 2.0 - PITCH).max(0.0);
        if end.is_free { (cell.x - half, cell.x + half) } else { (self.x_of(end), self.x_of(end)) }
    }

    fn wish(&self, end: End, other: End) -> f64 {
        let ((least, most), (other_least, other_most)) = (self.reach(end), self.reach(other));
        let narrower = if most - least < other_most - other_least { least + most } else { other_least + other_most };
        (narrower / 2.0).clamp(other_least, other_most).clamp(least, most)
    }
}

/// The place itself, or one beside the gate that it would lie on.
fn clear_of(gates: &[f64], x: f64) -> f64 {
    let room = PITCH / 2.0;
    match gates.get(gates.partition_point(|&gate| gate <= x - room)) {
        Some(&gate) if gate < x + room => gate + room.copysign(x - gate),
        _ => x,
    }
}
