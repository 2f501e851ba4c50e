//! Finds things by their names.

use alloc::boxed::Box;
use core::hash::{BuildHasher, Hasher};
use foldhash::fast::FixedState;
use hashbrown::HashTable;

/// A map whose hash has a fixed seed, so that a name that is written in the caller's code is hashed when that is compiled.
#[derive(Clone, Debug)]
pub(crate) struct Names<T>(HashTable<(Box<str>, T)>);

#[inline(always)]
fn hash(name: &str) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    hasher.write(name.as_bytes());
    hasher.finish()
}

impl<T> Names<T> {
    #[inline(always)]
    pub(crate) fn get(&self, name: &str) -> Option<&T> {
        self.0.iter_hash(hash(name)).find(|(known, _)| **known == *name).map(|(_, found)| found)
    }
}

impl<'a, T> FromIterator<(&'a str, T)> for Names<T> {
    fn from_iter<Items: IntoIterator<Item = (&'a str, T)>>(items: Items) -> Self {
        let mut table = HashTable::<(Box<str>, T)>::new();
        for (name, item) in items {
            table
                .entry(hash(name), |(known, _)| **known == *name, |(known, _)| hash(known))
                .insert((name.into(), item));
        }
        Self(table)
    }
}
