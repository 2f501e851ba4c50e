//! Gives equal values one number.

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use std::hash::{BuildHasher, Hash};

pub(crate) struct Interner<T> {
    values: Vec<T>,
    numbers: HashTable<u32>,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { values: Vec::new(), numbers: HashTable::new() }
    }
}

impl<T: Clone + Eq + Hash> Interner<T> {
    #[inline]
    pub(crate) fn intern(&mut self, value: &T) -> u32 {
        let (Self { values, numbers }, hash) = (self, |value: &T| FixedState::default().hash_one(value));
        let entry = numbers.entry(
            hash(value),
            |&number| values[number as usize] == *value,
            |&number| hash(&values[number as usize]),
        );
        let number = *entry.or_insert(values.len() as u32).get();
        if number as usize == values.len() {
            values.push(value.clone());
        }
        number
    }
}

impl<T> std::ops::Deref for Interner<T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        &self.values
    }
}
