//! The JSON forms of values, input lines and records.

mod line;
mod record;
mod value;

pub use line::Line;
pub use value::read_value;

use core::fmt::Display;
use serde::{Serialize, Serializer};

/// The line after which `afsmc run` only reports the standard ops that have a reply, so that later lines can give it.
pub const OPS_REPORTED: &str = r#"{"ops":"reported"}"#;

/// Whether a line is [`OPS_REPORTED`], however it is spaced.
pub fn says_ops_are_reported(line: &str) -> bool {
    line.chars().filter(|character| !character.is_whitespace()).eq(OPS_REPORTED.chars())
}

/// Serialises what an iterator gives as an array.
struct Array<Items>(Items);

impl<Items: Iterator<Item: Serialize> + Clone> Serialize for Array<Items> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

/// Serialises the pairs that an iterator gives as an object.
struct Object<Pairs>(Pairs);

impl<'a, V: Serialize, Pairs: Iterator<Item = (&'a str, V)> + Clone> Serialize for Object<Pairs> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.clone())
    }
}

/// Serialises what a value displays as a string.
struct Displayed<T>(T);

impl<T: Display> Serialize for Displayed<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}
