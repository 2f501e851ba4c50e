//! Durations as text. A duration is a whole number of microseconds.

use core::fmt;

/// Microseconds in a second.
pub const SECOND: i64 = 1_000_000;

const UNITS: [(&str, i64); 6] =
    [("us", 1), ("ms", 1_000), ("s", SECOND), ("m", 60 * SECOND), ("h", 3_600 * SECOND), ("d", 86_400 * SECOND)];

/// Why a text is not a duration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DurationError {
    /// It is not a number with a unit.
    #[error("a duration is a number with `us`, `ms`, `s`, `m`, `h` or `d` after it, such as 0.5s")]
    Malformed,
    /// It is not a whole number of microseconds.
    #[error("a duration is a whole number of microseconds")]
    TooFine,
    /// It does not fit in 64 bits.
    #[error("a duration is at most 292,000 years")]
    TooLong,
}

/// Reads a duration such as `50ms` or `0.5s`, exactly.
pub fn parse(text: &str) -> Result<i64, DurationError> {
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let (number, unit) = UNITS
        .iter()
        .find_map(|&(name, unit)| Some((text.strip_suffix(name)?, unit)))
        .ok_or(DurationError::Malformed)?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, "0"));
    if [whole, fraction].iter().any(|digits| digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit())) {
        return Err(DurationError::Malformed);
    }
    let fraction = fraction.trim_end_matches('0');
    if fraction.len() > 18 {
        return Err(DurationError::TooFine);
    }
    let scale = 10_i128.pow(fraction.len() as u32);
    let part = fraction.bytes().fold(0, |sum, digit| sum * 10 + i128::from(digit - b'0')) * i128::from(unit);
    if part % scale != 0 {
        return Err(DurationError::TooFine);
    }
    let whole: i64 = whole.parse().map_err(|_| DurationError::TooLong)?;
    i64::try_from(sign * (i128::from(whole) * i128::from(unit) + part / scale)).map_err(|_| DurationError::TooLong)
}

/// Shows microseconds as seconds, in a form that [`parse`] reads back: `0.5s`.
#[derive(Clone, Copy, Debug)]
pub struct Seconds(pub i64);

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.0 < 0 { "-" } else { "" };
        let (whole, mut fraction) = ((self.0 / SECOND).abs(), (self.0 % SECOND).abs());
        if fraction == 0 {
            return write!(f, "{sign}{whole}s");
        }
        let mut digits = 6;
        while fraction % 10 == 0 {
            fraction /= 10;
            digits -= 1;
        }
        write!(f, "{sign}{whole}.{fraction:0digits$}s")
    }
}

/// Shows microseconds for people: in days, hours or minutes where that is exact, and otherwise as [`Seconds`].
#[derive(Clone, Copy, Debug)]
pub struct Readable(pub i64);

impl fmt::Display for Readable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match UNITS.iter().rfind(|&&(_, unit)| unit > SECOND && self.0 != 0 && self.0 % unit == 0) {
            Some((name, unit)) => write!(f, "{}{name}", self.0 / unit),
            None => Seconds(self.0).fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloc::string::ToString;

    #[test]
    fn reads_every_unit_exactly() {
        for (text, micros) in [("50ms", 50_000), ("0.1s", 100_000), ("1.5m", 90 * SECOND), ("1h", 3_600 * SECOND)] {
            assert_eq!(parse(text), Ok(micros));
        }
        assert_eq!(parse("0.0000001s"), Err(DurationError::TooFine));
        assert_eq!(parse("9999999999999h"), Err(DurationError::TooLong));
        for text in ["5", "s", "1.s", "1e3s", "5 s", "+5s", "5sec"] {
            assert_eq!(parse(text), Err(DurationError::Malformed), "{text}");
        }
    }

    #[test]
    fn people_see_the_largest_exact_unit() {
        for (text, shown) in [("48h", "2d"), ("1.5d", "36h"), ("120s", "2m"), ("90s", "90s"), ("0m", "0s")] {
            assert_eq!(Readable(parse(text).unwrap()).to_string(), shown);
        }
    }

    #[test]
    fn what_is_shown_reads_back() {
        for micros in [0, 1, -1, 50_000, -1_500_000, 7 * SECOND, i64::MAX, i64::MIN] {
            assert_eq!(parse(&Seconds(micros).to_string()), Ok(micros));
        }
    }
}
