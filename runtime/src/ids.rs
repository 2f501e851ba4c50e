//! Typed indices into a table, and the vector that they index.

use alloc::vec::Vec;
use core::marker::PhantomData;
use core::ops::{Deref, DerefMut, Index, IndexMut};
use serde::{Deserialize, Serialize};

/// A position in an [`Arena`].
pub trait Id: Copy {
    /// The id of this position.
    fn at(index: usize) -> Self;
    /// The position of this id.
    fn index(self) -> usize;
}

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(u32);

        impl Id for $name {
            #[inline]
            fn at(index: usize) -> Self {
                Self(index as u32)
            }
            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids! {
    /// A state. States are numbered as written, so a state's descendants follow it without a gap.
    StateId,
    /// An `on`, `after` or `always` handler, or an arm of a `decide`.
    HandlerId,
    /// An event.
    EventId,
    /// An op.
    OpId,
    /// A probe.
    ProbeId,
    /// An enum.
    EnumId,
    /// A record.
    RecordId,
    /// A `let` with parameters.
    FunctionId,
    /// A `var`.
    VarId,
    /// A `param`, a `let` at the top level, or a use of a function.
    NamedId,
    /// A `let` inside a block, or the text that an arm binds.
    LocalId,
    /// An expression.
    ExprId,
    /// A block of statements.
    BlockId,
    /// A regular expression.
    PatternId,
    /// An `invariant`, `reachable`, `recoverable` or `leadsto` property.
    PropertyId,
}

impl StateId {
    /// The machine itself.
    pub const ROOT: Self = Self(0);
}

impl EventId {
    /// The built-in `error(reason: text)`.
    pub const ERROR: Self = Self(0);
    /// The built-in `done`, which a `final` state raises for its parent.
    pub const DONE: Self = Self(1);
}

/// A vector that only one kind of id can index.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Arena<I, T> {
    items: Vec<T>,
    #[serde(skip)]
    id: PhantomData<I>,
}

impl<I: Id, T> Arena<I, T> {
    /// Adds an item, and gives its id.
    pub fn push(&mut self, item: T) -> I {
        self.items.push(item);
        I::at(self.items.len() - 1)
    }

    /// Drops all but the first so many items.
    pub fn truncate(&mut self, length: usize) {
        self.items.truncate(length);
    }

    /// Every id, in order.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = I> + Clone + use<I, T> {
        (0..self.items.len()).map(I::at)
    }

    /// Every item with its id, in order.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (I, &T)> + Clone {
        self.items.iter().enumerate().map(|(index, item)| (I::at(index), item))
    }

    /// Whether the id belongs to an item.
    pub fn has(&self, id: I) -> bool {
        id.index() < self.items.len()
    }

    /// An arena with the same ids, and something else for each item.
    pub fn map<U>(&self, to: impl FnMut(&T) -> U) -> Arena<I, U> {
        self.items.iter().map(to).collect()
    }
}

impl<I, T> Arena<I, T> {
    pub(crate) const fn new() -> Self {
        Self { items: Vec::new(), id: PhantomData }
    }
}

impl<I, T> Default for Arena<I, T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<I, T> FromIterator<T> for Arena<I, T> {
    fn from_iter<Items: IntoIterator<Item = T>>(items: Items) -> Self {
        Self { items: items.into_iter().collect(), id: PhantomData }
    }
}

impl<I, T> Deref for Arena<I, T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<I, T> DerefMut for Arena<I, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items
    }
}

impl<I: Id, T> Index<I> for Arena<I, T> {
    type Output = T;
    #[inline]
    fn index(&self, id: I) -> &T {
        &self.items[id.index()]
    }
}

impl<I: Id, T> IndexMut<I> for Arena<I, T> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.items[id.index()]
    }
}

/// As `partition_point`. Among a few items, a plain look is quicker.
#[inline(always)]
pub(crate) fn first_not<T>(sorted: &[T], is_before: impl Fn(&T) -> bool) -> usize {
    if sorted.len() > 8 {
        return sorted.partition_point(is_before);
    }
    sorted.iter().position(|item| !is_before(item)).unwrap_or(sorted.len())
}
