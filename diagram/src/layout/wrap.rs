//! Puts regions on several shelves where one would be wider than a screen.

use super::Rect;

/// The shape to aim for, and the width that needs no wrapping.
const SCREEN: (f64, f64) = (1600.0, 1000.0);
/// About the room between two regions.
const GAP: f64 = 24.0;
/// Each width that is tried is this much of the one before.
const NARROWING: f64 = 0.95;

/// The shelf of each region, for the wrapping that a screen shows largest. None if that is one shelf.
pub(super) fn shelves(regions: &[Rect]) -> Option<Vec<usize>> {
    let whole: f64 = regions.iter().map(|region| region.width + GAP).sum();
    let widest = regions.iter().map(|region| region.width + GAP).fold(SCREEN.0 / 2.0, f64::max);
    let narrower = |width: &f64| (*width > widest).then(|| widest.max(width * NARROWING));
    let tries = std::iter::successors(Some(whole + 1.0).filter(|_| whole > SCREEN.0), narrower);
    let (shelves, _) = tries.map(|width| fill(regions, width)).min_by(|one, other| one.1.total_cmp(&other.1))?;
    (shelves.last() > Some(&0)).then_some(shelves)
}

/// Fills shelves of this width in order, and says how many screens wide or high the result is.
fn fill(regions: &[Rect], most_width: f64) -> (Vec<usize>, f64) {
    let (mut shelves, mut sizes) = (Vec::new(), Vec::<(f64, f64)>::new());
    for region in regions {
        let (width, height) = (region.width + GAP, region.height + GAP);
        match sizes.last_mut().filter(|shelf| shelf.0 + width <= most_width) {
            Some(shelf) => *shelf = (shelf.0 + width, shelf.1.max(height)),
            None => sizes.push((width, height)),
        }
        shelves.push(sizes.len() - 1);
    }
    let (width, height) = sizes.iter().fold((0.0, 0.0), |all, shelf| (shelf.0.max(all.0), all.1 + shelf.1));
    (shelves, (width / SCREEN.0).max(height / SCREEN.1))
}
