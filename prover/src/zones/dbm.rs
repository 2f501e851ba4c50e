//! A zone: a difference-bound matrix over whole microseconds, always kept tight. Clock 0 stands for zero.

/// No bound.
const NONE: i64 = i64::MAX;
/// A constant beyond this is weakened to it, so that sums do not saturate.
const LARGEST: i64 = 1 << 60;

/// The most that a clock is compared with from below and from above, as in `x >= L` and `x <= U`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Limits {
    pub(super) lower: Option<i64>,
    pub(super) upper: Option<i64>,
}

impl Limits {
    pub(super) const ZERO: Self = Self { lower: Some(0), upper: Some(0) };

    /// Says whether they have grown.
    pub(super) fn raise(&mut self, other: Self) -> bool {
        let raised = Self { lower: self.lower.max(other.lower), upper: self.upper.max(other.upper) };
        std::mem::replace(self, raised) != raised
    }

    pub(super) fn of_guard(min: i64, max: i64) -> Self {
        Self {
            lower: (min >= -LARGEST).then_some(min.min(LARGEST)),
            upper: (max <= LARGEST).then_some(max.max(-LARGEST)),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Dbm {
    /// At `a * size + b`, the most that clock `a` less clock `b` can be.
    pub(super) cells: Vec<i64>,
    size: usize,
}

#[inline]
fn sum(one: i64, other: i64) -> i64 {
    if one == NONE || other == NONE { NONE } else { one.saturating_add(other) }
}

impl Dbm {
    pub(super) fn load(&mut self, cells: &[i64], size: usize) {
        self.cells.clear();
        self.cells.extend_from_slice(cells);
        self.size = size;
    }

    pub(super) fn copy_from(&mut self, other: &Self) {
        self.load(&other.cells, other.size);
    }

    pub(super) fn most(&self, clock: usize) -> i64 {
        self.cells[clock * self.size]
    }

    /// Keeps a clock within bounds, and says whether anything is left.
    #[inline]
    pub(super) fn restrict(&mut self, clock: usize, min: i64, max: i64) -> bool {
        let Limits { lower, upper } = Limits::of_guard(min, max);
        upper.is_none_or(|max| self.constrain(clock, 0, max)) && lower.is_none_or(|min| self.constrain(0, clock, -min))
    }

    fn constrain(&mut self, a: usize, b: usize, most: i64) -> bool {
        let (size, cells) = (self.size, &mut self.cells[..]);
        if most >= cells[a * size + b] {
            return true;
        }
        if sum(most, cells[b * size + a]) < 0 {
            return false;
        }
        for from in 0..size {
            let to_b = sum(cells[from * size + a], most);
            if to_b < cells[from * size + b] {
                for to in 0..size {
                    cells[from * size + to] = cells[from * size + to].min(sum(to_b, cells[b * size + to]));
                }
            }
        }
        true
    }

    /// Becomes a zone whose every clock is one of `from` plus something within bounds. A reset adds to clock 0.
    pub(super) fn map(&mut self, from: &Self, clocks: &[(usize, i64, i64)]) {
        self.size = clocks.len();
        self.cells.clear();
        for (a, &(source, _, max)) in clocks.iter().enumerate() {
            let (row, max) =
                (&from.cells[source * from.size..][..from.size], if max > LARGEST { NONE } else { max.max(-LARGEST) });
            self.cells.extend(clocks.iter().map(|&(other, min, _)| {
                sum(sum(row[other], max), if min < -LARGEST { NONE } else { -min.min(LARGEST) })
            }));
            self.cells[a * self.size + a] = 0;
        }
    }

    /// Lets any time pass.
    pub(super) fn delay(&mut self) {
        (1..self.size).for_each(|clock| self.cells[clock * self.size] = NONE);
    }
}

/// Whether `wide` simulates `narrow`: whatever guards within the limits let a point of the one do, a point of the other can do too.
///
/// A point is simulated by one whose clocks are no lower, or else at their lower limit, and no higher, unless its own
/// are past their upper limit. A zone misses all those only through one of its differences.
#[inline]
pub(super) fn is_simulated(narrow: &[i64], wide: &[i64], limits: &[Limits]) -> bool {
    let size = limits.len();
    limits.iter().enumerate().all(|(y, limit)| {
        let Some(lower) = limit.lower else { return true };
        (0..size).all(|x| {
            let (ours, theirs) = (narrow[y * size + x], wide[y * size + x]);
            ours <= theirs || {
                let least = narrow[x].saturating_neg();
                limits[x].upper.is_none_or(|upper| least > upper) || least >= lower.saturating_sub(theirs)
            }
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const RANGE: std::ops::RangeInclusive<i64> = 0..=6;

    fn zone(random: &mut fastrand::Rng) -> Dbm {
        let (mut zone, mut origin) = (Dbm::default(), Dbm::default());
        origin.load(&[0], 1);
        zone.map(&origin, &[(0, 0, 0), (0, 0, 6), (0, 0, 6)]);
        for _ in 0..4 {
            let mut tried = zone.clone();
            if tried.constrain(random.usize(..3), random.usize(..3), random.i64(-4..5)) {
                zone = tried;
            }
        }
        zone
    }

    fn points(zone: &Dbm) -> Vec<[i64; 3]> {
        let all = RANGE.flat_map(|x| RANGE.map(move |y| [0, x, y]));
        all.filter(|point| (0..9).all(|cell| point[cell / 3] - point[cell % 3] <= zone.cells[cell])).collect()
    }

    #[test]
    fn simulation_of_zones_is_that_of_their_points() {
        let (mut random, mut simulated) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..3_000 {
            let (narrow, wide) = (zone(&mut random), zone(&mut random));
            let mut limit = || Some(random.i64(-1..6)).filter(|&limit| limit >= 0);
            let limits =
                [Limits::ZERO, Limits { lower: limit(), upper: limit() }, Limits { lower: limit(), upper: limit() }];
            let simulates = |theirs: &[i64; 3], ours: &[i64; 3]| {
                (1..3).all(|x| {
                    let Limits { lower, upper } = limits[x];
                    lower.is_none_or(|lower| theirs[x] >= ours[x].min(lower))
                        && (theirs[x] <= ours[x] || upper.is_none_or(|upper| ours[x] > upper))
                })
            };
            let expected =
                points(&narrow).iter().all(|ours| points(&wide).iter().any(|theirs| simulates(theirs, ours)));
            assert_eq!(is_simulated(&narrow.cells, &wide.cells, &limits), expected, "{narrow:?} {wide:?} {limits:?}");
            simulated += usize::from(expected);
        }
        assert!((300..2_700).contains(&simulated), "{simulated}");
    }
}
