//! The inside of one frame, as rows of cells with wires from each row to the next.

use super::{Block, Layout, Point, Rect, Role, TooLarge, wrap};
use std::collections::{BTreeMap, BTreeSet};

/// The room between a frame's sides and what is in it.
const PADDING: f64 = 18.0;
/// The least room between two rows, and how much more wires that go far sideways may get.
const ROW_GAP: f64 = 24.0;
const MOST_EXTRA_GAP: f64 = 56.0;
/// A wire runs straight for this long at each end, which leaves room for an arrowhead.
const STUB: f64 = 5.0;
/// The least room between two lines side by side.
pub(super) const PITCH: f64 = 14.0;

/// The part of a link that lies in one level.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub(super) link: usize,
    pub(super) upper: Stop,
    pub(super) lower: Stop,
    /// The label at which it ends, if it does.
    pub(super) joins: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stop {
    Block(usize),
    /// The frame itself.
    Heading,
    /// The link goes on outside the frame.
    Border,
}

/// The first and the last row hold only the places where lines meet the frame.
#[derive(Default)]
pub(super) struct Level {
    pub(super) cells: Vec<Cell>,
    pub(super) wires: Vec<Wire>,
    pub(super) rows: Vec<Vec<usize>>,
    /// The wires of each piece, from the top down.
    traces: Vec<Vec<usize>>,
}

#[derive(Default)]
pub(super) struct Cell {
    /// Without one, it is only a place that a line passes.
    pub(super) block: Option<(usize, Role)>,
    /// The link that goes through the frame's border here.
    pub(super) gate: Option<usize>,
    pub(super) width: f64,
    height: f64,
    row: usize,
    /// Its middle.
    pub(super) x: f64,
    /// The wires whose upper end it is, and those whose lower end it is.
    pub(super) wires: [Vec<usize>; 2],
}

/// Its upper end, and its lower one.
pub(super) type Wire = [End; 2];
pub(super) const UPPER: usize = 0;
pub(super) const LOWER: usize = 1;

#[derive(Clone, Copy)]
pub(super) struct End {
    pub(super) cell: usize,
    /// From the cell's middle.
    pub(super) offset: f64,
    /// Whether it may lie anywhere along the cell.
    pub(super) is_free: bool,
}

impl Level {
    /// `budget` is how many more wires there may be.
    pub(super) fn new(
        blocks: &[Block],
        members: &[usize],
        pieces: &[Piece],
        layout: &Layout,
        budget: &mut usize,
    ) -> Result<Self, TooLarge> {
        let mut level = Self::default();
        for (&block, row) in members.iter().zip(rows_of(blocks, members, pieces, layout)) {
            let Rect { width, height, .. } = layout.rects[block];
            level.cells.push(Cell { block: Some((block, blocks[block].role)), width, height, row, ..Cell::default() });
        }
        let last_row = level.cells.iter().map(|cell| cell.row).max().unwrap_or_default() + 1;
        let mut trunks = BTreeMap::new();
        for piece in pieces {
            let ends = [(piece.upper, 0), (piece.lower, last_row)].map(|(stop, row)| match stop {
                Stop::Block(block) => level.end_at(cell_of(members, block), layout.gates.get(&(block, piece.link))),
                _ => level.add_place(row, (stop == Stop::Border).then_some(piece.link)),
            });
            let trace = level.connect(piece, ends, &mut trunks);
            *budget = budget.checked_sub(trace.len()).ok_or(TooLarge)?;
            level.traces.push(trace);
        }
        level.rows = vec![Vec::new(); last_row + 1];
        for cell in 0..level.cells.len() {
            level.rows[level.cells[cell].row].push(cell);
            level.widen(cell);
        }
        Ok(level)
    }

    fn end_at(&self, cell: usize, gate: Option<&f64>) -> End {
        let is_dot = matches!(self.cells[cell].block, Some((_, Role::Dot)));
        let offset = gate.map_or(0.0, |gate| gate - self.cells[cell].width / 2.0);
        End { cell, offset, is_free: gate.is_none() && !is_dot }
    }

    fn add_place(&mut self, row: usize, gate: Option<usize>) -> End {
        self.cells.push(Cell { row, gate, ..Cell::default() });
        End { cell: self.cells.len() - 1, offset: 0.0, is_free: false }
    }

    /// Wires two ends, through a place in each row between. It stops early where it meets a line to the same label.
    fn connect(&mut self, piece: &Piece, mut ends: Wire, trunks: &mut BTreeMap<(usize, usize), End>) -> Vec<usize> {
        let [top, bottom] = ends.map(|end| self.cells[end.cell].row);
        let goes_up = piece.joins.is_some_and(|label| piece.upper == Stop::Block(label));
        if goes_up {
            ends.reverse();
        }
        let mut chain = vec![ends[0]];
        for row in (1..bottom - top).map(|step| if goes_up { bottom - step } else { top + step }) {
            if let Some(&trunk) = piece.joins.and_then(|label| trunks.get(&(label, row))) {
                ends[1] = trunk;
                break;
            }
            let place = self.add_place(row, None);
            trunks.extend(piece.joins.map(|label| ((label, row), place)));
            chain.push(place);
        }
        chain.push(ends[1]);
        if goes_up {
            chain.reverse();
        }
        let first = self.wires.len();
        for pair in chain.windows(2) {
            [UPPER, LOWER].into_iter().for_each(|side| self.cells[pair[side].cell].wires[side].push(self.wires.len()));
            self.wires.push([pair[UPPER], pair[LOWER]]);
        }
        (first..self.wires.len()).collect()
    }

    /// Makes a box wide enough for its lines. It grows to the right, so a frame's gates keep their places.
    fn widen(&mut self, id: usize) {
        let cell = &mut self.cells[id];
        let needed = (cell.wires[UPPER].len().max(cell.wires[LOWER].len()) + 1) as f64 * PITCH;
        if needed > cell.width && cell.block.is_some_and(|(_, role)| role != Role::Dot) {
            for side in [UPPER, LOWER] {
                cell.wires[side].iter().for_each(|&wire| self.wires[wire][side].offset -= (needed - cell.width) / 2.0);
            }
            cell.width = needed;
        }
    }

    pub(super) fn x_of(&self, end: End) -> f64 {
        self.cells[end.cell].x + end.offset
    }

    /// Sets the frame's size and gates, and where its members are in it. Gives the points of each piece.
    pub(super) fn place(mut self, frame: usize, layout: &mut Layout) -> Vec<Vec<Point>> {
        let heading = layout.rects[frame];
        self.order_rows();
        self.choose_columns();
        let width = self.fit_under(heading.width);
        self.choose_ports();

        let mut bands = vec![(heading.height, heading.height)];
        for row in &self.rows[1..] {
            let cells = || row.iter().map(|&cell| &self.cells[cell]);
            let wires = cells().flat_map(|cell| &cell.wires[LOWER]).map(|&wire| self.wires[wire]);
            let sideways = wires.map(|[upper, lower]| (self.x_of(upper) - self.x_of(lower)).abs()).fold(0.0, f64::max);
            let is_outermost = bands.len() == 1 || bands.len() + 1 == self.rows.len();
            let gap = if is_outermost { PADDING } else { ROW_GAP } + (sideways / 7.0).min(MOST_EXTRA_GAP).round();
            let top = bands[bands.len() - 1].1 + gap;
            bands.push((top, top + cells().map(|cell| cell.height).fold(0.0, f64::max)));
        }
        layout.rects[frame] = Rect { width, height: bands[bands.len() - 1].1, ..heading };

        let rect_of = |cell: &Cell| {
            let (top, bottom) = bands[cell.row];
            let height = if matches!(cell.block, Some((_, Role::Column))) { bottom - top } else { cell.height };
            Rect { x: cell.x - cell.width / 2.0, y: ((top + bottom - height) / 2.0).round(), width: cell.width, height }
        };
        for cell in &self.cells {
            cell.block.into_iter().for_each(|(block, _)| layout.rects[block] = rect_of(cell));
            layout.gates.extend(cell.gate.map(|link| ((frame, link), cell.x)));
        }
        let points = |&wire: &usize| {
            let [(x, upper), (other_x, lower)] = self.wires[wire].map(|end| (self.x_of(end), &self.cells[end.cell]));
            [
                Point { x, y: rect_of(upper).y + rect_of(upper).height },
                Point { x, y: bands[upper.row].1 + STUB },
                Point { x: other_x, y: bands[lower.row].0 - STUB },
                Point { x: other_x, y: rect_of(lower).y },
            ]
        };
        self.traces.iter().map(|trace| trace.iter().flat_map(points).collect()).collect()
    }

    /// Moves the cells into the frame, and the lines from above out of the heading's way. Gives the frame's width.
    fn fit_under(&mut self, heading_width: f64) -> f64 {
        let left = self.cells.iter().map(|cell| cell.x - cell.width / 2.0).fold(f64::MAX, f64::min);
        let right = |level: &Self| level.cells.iter().map(|cell| cell.x + cell.width / 2.0).fold(f64::MIN, f64::max);
        let margin = PADDING.max((heading_width - (right(self) - left)) / 2.0);
        self.cells.iter_mut().for_each(|cell| cell.x += margin - left);
        let mut least = 0.0;
        for &place in &self.rows[0] {
            let place = &mut self.cells[place];
            place.x = place.x.max(least).max(if place.gate.is_some() { heading_width } else { 0.0 });
            least = place.x + PITCH;
        }
        heading_width.max(right(self) + PADDING)
    }
}

fn cell_of(members: &[usize], block: usize) -> usize {
    members.partition_point(|&member| member < block)
}

/// Each member's row: as high as its links allow, or as low if that brings it nearer to where it belongs.
fn rows_of(blocks: &[Block], members: &[usize], pieces: &[Piece], layout: &Layout) -> Vec<usize> {
    let mut below = vec![Vec::new(); members.len()];
    for piece in pieces {
        if let (Stop::Block(upper), Stop::Block(lower)) = (piece.upper, piece.lower) {
            below[cell_of(members, upper)].push(cell_of(members, lower));
        }
    }
    let mut downwards: Vec<usize> = (0..members.len()).collect();
    downwards.sort_by_key(|&cell| blocks[members[cell]].order);
    let mut rows = vec![1; members.len()];
    let columns = downwards.iter().filter(|&&cell| blocks[members[cell]].role == Role::Column);
    let sizes: Vec<Rect> = columns.clone().map(|&cell| layout.rects[members[cell]]).collect();
    if let Some(shelves) = wrap::shelves(&sizes) {
        // The rows between are for labels. Those that stay empty are dropped below.
        columns.zip(shelves).for_each(|(&cell, shelf)| rows[cell] = 3 * (shelf + 1));
    }
    for &cell in &downwards {
        below[cell].iter().for_each(|&lower| rows[lower] = rows[lower].max(rows[cell] + 1));
    }
    // A state that nothing links stands beside the initial one, and not beside its dot.
    let first_row = 1 + usize::from(members.iter().any(|&member| blocks[member].role == Role::Dot));
    for &cell in downwards.iter().rev() {
        if rows[cell] == 1 || blocks[members[cell]].role == (Role::Label { is_above_source: true }) {
            rows[cell] = below[cell].iter().map(|&lower| rows[lower] - 1).min().unwrap_or(rows[cell].max(first_row));
        }
    }
    let used: Vec<usize> = BTreeSet::from_iter(rows.iter().copied()).into_iter().collect();
    rows.iter().map(|row| 1 + used.partition_point(|other| other < row)).collect()
}
