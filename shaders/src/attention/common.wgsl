// A row's slots are numbered in the order that it sees them, and attended to in parts of PART. That order, and not
// where they lie or which rows are near, decides every sum.

struct Row {
    seen: u32,
    // Where its parts are kept, if it has several.
    first_part: u32,
}

// A part is a head's weighted sum of values, and then its highest score and the total of its weights.
fn part_start(row: Row, part: u32, head: u32) -> u32 {
    return ((row.first_part + part) * HEADS + head) * (FOURS + 1);
}

// Lower than any score.
const HIDDEN_SCORE = -1e30f;
