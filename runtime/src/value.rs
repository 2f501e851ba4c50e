//! The values that a machine holds.

use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use rpds::VectorSync;
use serde::{Deserialize, Serialize};

/// A value. Its [`Type`](crate::Type) says how to show it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Value {
    /// A whole number; also a bool (0 or 1), an enum's position, or a duration in microseconds.
    Whole(i64),
    /// A finite float, never negative zero.
    Float(f64),
    /// A text.
    Text(Arc<String>),
    /// A list, or the fields of a record.
    List(Arc<List>),
    /// A value that only the [`Unknowns`](crate::Unknowns) that made it can say anything about.
    #[serde(skip)]
    Open(u32),
}

impl Value {
    /// The whole number inside, if it is one.
    #[inline]
    pub fn as_whole(&self) -> Option<i64> {
        if let Self::Whole(number) = self { Some(*number) } else { None }
    }

    /// Becomes equal to `other`. A number is copied as one, which the processor forwards sooner than a whole value.
    #[inline(always)]
    pub(crate) fn set(&mut self, other: &Self) {
        match (self, other) {
            (Self::Whole(own), Self::Whole(number)) => *own = *number,
            (own, _) => *own = other.clone(),
        }
    }

    /// The float inside, if it is one.
    pub fn as_float(&self) -> Option<f64> {
        if let Self::Float(number) = self { Some(*number) } else { None }
    }

    /// The text inside, if it is one.
    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// The list inside, if it is one.
    pub fn as_list(&self) -> Option<&List> {
        if let Self::List(list) = self { Some(list) } else { None }
    }

    /// Whether nothing in it is open.
    pub fn is_known(&self) -> bool {
        match self {
            Self::Open(_) => false,
            Self::List(list) => list.iter().all(Self::is_known),
            _ => true,
        }
    }

    /// About how many bytes it would take if nothing in it were shared.
    pub fn size(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Text(text) => text.len(),
                Self::List(list) => list.size,
                _ => 0,
            }
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Self::Whole(truth.into())
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Whole(number)
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        // Adding zero turns -0.0 into 0.0, so that equal floats also print alike.
        Self::Float(number + 0.0)
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(Arc::new(text))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        String::from(text).into()
    }
}

impl From<List> for Value {
    fn from(list: List) -> Self {
        Self::List(Arc::new(list))
    }
}

impl FromIterator<Value> for Value {
    fn from_iter<Items: IntoIterator<Item = Value>>(items: Items) -> Self {
        List::default().extended(items).into()
    }
}

/// A list whose copies share their items, so that a queue or a stack costs little to change.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vec<Value>", into = "Vec<Value>")]
pub struct List {
    items: VectorSync<Value>,
    /// How many items at the front are no longer part of the list.
    skipped: usize,
    size: usize,
}

impl List {
    /// How many items it has.
    pub fn len(&self) -> usize {
        self.items.len() - self.skipped
    }

    /// Whether it has no item.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The item at this position.
    pub fn get(&self, index: usize) -> Option<&Value> {
        self.items.get(self.skipped.checked_add(index)?)
    }

    /// Its items, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Value> + ExactSizeIterator {
        (self.skipped..self.items.len()).map(|index| &self.items[index])
    }

    pub(crate) fn extended(&self, more: impl IntoIterator<Item = Value>) -> Self {
        let mut list = self.clone();
        for item in more {
            list.size = list.size.saturating_add(item.size());
            list.items.push_back_mut(item);
        }
        list
    }

    /// The same with another item at a position, if it has that.
    pub(crate) fn with(&self, index: usize, item: Value) -> Option<Self> {
        let mut list = self.clone();
        list.size = (self.size - self.get(index)?.size()).saturating_add(item.size());
        list.items.set_mut(self.skipped + index, item);
        Some(list)
    }

    pub(crate) fn first(&self, count: usize) -> Self {
        if count < self.len() / 2 {
            return Self::default().extended(self.iter().take(count).cloned());
        }
        let mut list = self.clone();
        for dropped in self.iter().rev().take(self.len().saturating_sub(count)) {
            list.size -= dropped.size();
            list.items.drop_last_mut();
        }
        list
    }

    pub(crate) fn after(&self, count: usize) -> Self {
        let skipped = self.skipped + count.min(self.len());
        if skipped > self.items.len() / 2 {
            let kept = (skipped..self.items.len()).map(|index| self.items[index].clone());
            return Self::default().extended(kept);
        }
        let dropped: usize = self.iter().take(count).map(Value::size).sum();
        Self { items: self.items.clone(), skipped, size: self.size - dropped }
    }
}

impl PartialEq for List {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().eq(other.iter())
    }
}

impl From<Vec<Value>> for List {
    fn from(items: Vec<Value>) -> Self {
        Self::default().extended(items)
    }
}

impl From<List> for Vec<Value> {
    fn from(list: List) -> Self {
        list.iter().cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_slice_has_the_items_and_the_size_of_a_fresh_list() {
        let items: Vec<Value> = (0..9).map(|length| "x".repeat(length).into()).collect();
        for to in 0..11 {
            for from in 0..11 {
                let slice = List::from(items.clone()).after(1).first(to).after(from);
                let fresh = List::from(items[1..].iter().take(to).skip(from).cloned().collect::<Vec<_>>());
                assert_eq!((&slice, slice.size), (&fresh, fresh.size));
            }
        }
    }
}
