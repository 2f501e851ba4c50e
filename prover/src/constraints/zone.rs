//! Bounds on the difference of every two symbols: a difference-bound matrix, always kept tight.
//!
//! For such constraints it is exact: any value within a symbol's bounds extends to a solution.

use super::linear::{Symbol, saturated, sum};
use crate::ordinal::INFINITY;

#[derive(Clone, Debug)]
pub(super) struct Zone {
    /// Stored in shells, each symbol's row and column after those before it, so that a new symbol only appends.
    bounds: Vec<i128>,
    size: usize,
}

impl Default for Zone {
    fn default() -> Self {
        Self { bounds: vec![0], size: 1 }
    }
}

fn position(a: Symbol, b: Symbol) -> usize {
    if a >= b { a * a + b } else { b * b + b + 1 + a }
}

impl Zone {
    pub(super) fn copy_from(&mut self, other: &Self) {
        self.bounds.clone_from(&other.bounds);
        self.size = other.size;
    }

    pub(super) fn clear(&mut self) {
        self.bounds.truncate(1);
        self.size = 1;
    }

    pub(super) fn extends(&self, earlier: &Self) -> bool {
        self.bounds.starts_with(&earlier.bounds)
    }

    /// The most that `a - b` can be.
    pub(super) fn bound(&self, a: Symbol, b: Symbol) -> i128 {
        self.bounds[position(a, b)]
    }

    pub(super) fn add_symbol(&mut self, min: i128, max: i128) -> Symbol {
        let (symbol, above, below) = (self.size, saturated(max), saturated(-min));
        for other in 0..symbol {
            self.bounds.push(sum(above, self.bound(0, other)));
        }
        self.bounds.push(0);
        for other in 0..symbol {
            self.bounds.push(sum(self.bound(other, 0), below));
        }
        self.size += 1;
        symbol
    }

    /// Adds `a - b <= most`, and says whether that is new. Gives nothing if it cannot hold.
    pub(super) fn constrain(&mut self, a: Symbol, b: Symbol, most: i128) -> Option<bool> {
        let most = saturated(most);
        if most >= self.bound(a, b) {
            return Some(false);
        }
        if sum(most, self.bound(b, a)) < 0 {
            return None;
        }
        for from in 0..self.size {
            let to_b = sum(self.bound(from, a), most);
            if to_b >= INFINITY || to_b >= self.bound(from, b) {
                continue;
            }
            for to in 0..self.size {
                let through = sum(to_b, self.bound(b, to));
                let bound = &mut self.bounds[position(from, to)];
                *bound = through.min(*bound);
            }
        }
        Some(true)
    }
}
