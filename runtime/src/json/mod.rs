//! The JSON forms of values, input lines and records.

mod line;
mod record;
mod schema;
mod value;

pub use line::Line;
pub use schema::{Fields, OpJson, RecordJson, TransitionJson};
pub use value::{read_value, write_value};

use core::fmt::Display;
use serde::{Serialize, Serializer};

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
