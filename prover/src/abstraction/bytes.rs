//! Numbers in as few bytes as they need, seven bits to each.

use crate::ordinal::INFINITY;

#[inline]
pub(super) fn write_unsigned(bytes: &mut Vec<u8>, number: u64) {
    if number < 0x80 { bytes.push(number as u8) } else { write(bytes, number.into()) }
}

/// The two infinities are common, so they come first.
#[inline]
pub(super) fn write_signed(bytes: &mut Vec<u8>, number: i128) {
    write(
        bytes,
        if number.abs() >= INFINITY { u128::from(number < 0) } else { 2 + ((number << 1) ^ (number >> 127)) as u128 },
    );
}

#[inline]
fn write(bytes: &mut Vec<u8>, mut number: u128) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

pub(super) struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    pub(super) fn rest(&self) -> &'a [u8] {
        self.0
    }

    pub(super) fn take(&mut self, count: usize) -> &'a [u8] {
        self.0.split_off(..count).unwrap_or_default()
    }

    #[inline]
    fn read(&mut self) -> u128 {
        let (mut number, mut shift) = (0, 0);
        while let Some(&byte) = self.0.split_off_first() {
            number |= u128::from(byte & 0x7f) << shift;
            shift += 7;
            if byte < 0x80 {
                break;
            }
        }
        number
    }

    #[inline]
    pub(super) fn unsigned(&mut self) -> u64 {
        self.read() as u64
    }

    #[inline]
    pub(super) fn signed(&mut self) -> i128 {
        match self.read() {
            0 => INFINITY,
            1 => -INFINITY,
            number => ((number - 2) >> 1) as i128 ^ -(((number - 2) & 1) as i128),
        }
    }
}
