//! Orders each row so that few wires cross.

use super::level::{End, LOWER, Level, UPPER};

const SWEEPS: usize = 6;
/// A small level is tried from this many starting orders, and a large one from as many as the effort allows.
const MOST_STARTS: usize = 60;
const EFFORT: usize = 20_000;

impl Level {
    /// Until columns are chosen, a cell's `x` is its position in its row.
    pub(super) fn order_rows(&mut self) {
        (0..self.rows.len()).for_each(|row| self.number(row));
        let (mut best, mut fewest) = (self.rows.clone(), self.crossings());
        for start in 0..(EFFORT / self.cells.len()).clamp(1, MOST_STARTS) {
            for sweep in 0..SWEEPS {
                if fewest == 0 {
                    break;
                }
                if start > 0 && sweep == 0 {
                    self.shuffle(start);
                }
                let (side, last) = ([LOWER, UPPER][(start + sweep) % 2], self.rows.len() - 1);
                (0..=last).for_each(|row| self.follow(if side == LOWER { row } else { last - row }, side));
                let crossings = self.crossings();
                if crossings < fewest {
                    (best, fewest) = (self.rows.clone(), crossings);
                }
            }
        }
        self.rows = best;
        (0..self.rows.len()).for_each(|row| self.number(row));
    }

    fn number(&mut self, row: usize) {
        self.rows[row].iter().enumerate().for_each(|(position, &cell)| self.cells[cell].x = position as f64);
    }

    /// The same for the same seed on every machine, so that a picture can be committed.
    fn shuffle(&mut self, seed: usize) {
        for row in 0..self.rows.len() {
            self.rows[row].sort_by_key(|&cell| ((cell + seed) as u64).pow(2).wrapping_mul(0x9e37_79b9_7f4a_7c15));
            self.number(row);
        }
    }

    fn position(&self, end: End) -> f64 {
        self.cells[end.cell].x + end.offset / (self.cells[end.cell].width + 1.0)
    }

    /// Sorts a row by where its cells' wires lead. Cells without any on that side stay where they are.
    fn follow(&mut self, row: usize, side: usize) {
        let is_wired = |cell: usize| !self.cells[cell].wires[side].is_empty();
        let mean = |cell: usize| {
            let wires = &self.cells[cell].wires[side];
            wires.iter().map(|&wire| self.position(self.wires[wire][1 - side])).sum::<f64>() / wires.len() as f64
        };
        let mut wired: Vec<_> =
            self.rows[row].iter().filter(|&&cell| is_wired(cell)).map(|&cell| (mean(cell), cell)).collect();
        wired.sort_by(|one, other| one.0.total_cmp(&other.0));
        for (slot, (_, cell)) in self.rows[row].iter_mut().filter(|cell| is_wired(**cell)).zip(wired) {
            *slot = cell;
        }
        self.number(row);
    }

    fn crossings(&self) -> usize {
        let below = |row: &Vec<usize>| {
            let wires = row.iter().flat_map(|&cell| &self.cells[cell].wires[UPPER]);
            let mut ends: Vec<_> = wires.map(|&wire| self.wires[wire].map(|end| self.position(end))).collect();
            ends.sort_by(|one, other| one[UPPER].total_cmp(&other[UPPER]).then(one[LOWER].total_cmp(&other[LOWER])));
            inversions(&mut ends.iter().map(|ends| ends[LOWER]).collect::<Vec<_>>())
        };
        self.rows.iter().map(below).sum()
    }
}

/// How many pairs are in the wrong order. It sorts them.
fn inversions(values: &mut [f64]) -> usize {
    if values.is_sorted() {
        return 0;
    }
    let (left, right) = values.split_at_mut(values.len() / 2);
    let within = inversions(left) + inversions(right);
    let across: usize = left.iter().map(|high| right.partition_point(|low| low < high)).sum();
    values.sort_by(f64::total_cmp);
    within + across
}
