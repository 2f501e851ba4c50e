//! Every number as a whole number: a float is known by its place among all floats, so comparing floats is comparing those.

/// No bound. Every finite bound is far below it, so sums of a few of either cannot overflow.
pub(crate) const INFINITY: i128 = 1 << 120;
/// The place of the largest float.
pub(crate) const LAST_FLOAT: i128 = f64::MAX.to_bits() as i128;

/// A float's place: zero for zero, and counting outwards from there.
pub(crate) fn ordinal(number: f64) -> i128 {
    let place = i128::from(number.abs().to_bits()).min(LAST_FLOAT);
    if number < 0.0 { -place } else { place }
}

pub(crate) fn float_at(place: i128) -> f64 {
    let size = f64::from_bits(place.abs().min(LAST_FLOAT) as u64);
    if place < 0 { -size } else { size }
}
