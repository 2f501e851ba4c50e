//! A run's state as one number, where it has only active states and known whole numbers, and they fit.

use afsmc_runtime::table::StateKind;
use afsmc_runtime::{Arena, RunState, StateId, Table, Value, VarId};

/// The bits of every field of a [`BitLayout`], or a mask of some of them.
pub(crate) type Bits = u64;

/// A field for each var, and for each state that picks one of its children. Siblings that exclude each other share bits.
pub(crate) struct BitLayout {
    states: Arena<StateId, StateFields>,
    /// Each var with its least value, from which its field counts, and its greatest.
    vars: Vec<(VarId, Field, i64, i64)>,
    pub(crate) width: u32,
}

#[derive(Clone, Copy, Default)]
struct Field {
    shift: u32,
    width: u32,
}

#[derive(Clone, Copy, Default)]
struct StateFields {
    /// Which child is active.
    choice: Field,
    /// That, and the fields of its descendants.
    inside: Field,
    /// The fields of its ancestors, which say whether it is active.
    around: Bits,
    /// Its own value in its parent's field.
    bits: Bits,
}

impl Field {
    fn mask(self) -> Bits {
        self.put(!(Bits::MAX << self.width))
    }

    fn put(self, number: u64) -> Bits {
        number << self.shift
    }

    fn get(self, code: Bits) -> u64 {
        code >> self.shift & !(Bits::MAX << self.width)
    }
}

fn width_for(greatest: u64) -> u32 {
    u64::BITS - greatest.leading_zeros()
}

impl BitLayout {
    /// Each var comes with the least and the greatest value that it has in a state with a code.
    pub(crate) fn of(table: &Table, vars: impl Iterator<Item = Option<(VarId, i64, i64)>>) -> Option<Self> {
        let mut layout = Self { states: table.states.map(|_| StateFields::default()), vars: Vec::new(), width: 0 };
        layout.width = layout.place(table, StateId::ROOT, 0)?;
        for var in vars {
            let (var, min, max) = var?;
            let field = Field { shift: layout.width, width: width_for(max.abs_diff(min)) };
            layout.vars.push((var, field, min, max));
            layout.width = Some(field.shift + field.width).filter(|&width| width < Bits::BITS)?;
        }
        Some(layout)
    }

    /// Lays out a state's fields from this bit on, and gives the bit after them.
    fn place(&mut self, table: &Table, state: StateId, shift: u32) -> Option<u32> {
        let (children, is_parallel) = (table.children(state), table.states[state].kind == StateKind::Parallel);
        let width = if is_parallel { 0 } else { width_for(children.len().saturating_sub(1) as u64) };
        let (choice, first) = (Field { shift, width }, Some(shift + width).filter(|&end| end < Bits::BITS)?);
        let mut end = first;
        for (&child, position) in children.iter().zip(0..) {
            self.states[child].around = self.states[state].around | choice.mask();
            self.states[child].bits = if is_parallel { 0 } else { choice.put(position) };
            end = end.max(self.place(table, child, if is_parallel { end } else { first })?);
        }
        (self.states[state].choice, self.states[state].inside) = (choice, Field { shift, width: end - shift });
        Some(end)
    }

    /// The code of a state, if it has one. `number` says what is known of a value.
    #[inline]
    pub(crate) fn pack(&self, state: &RunState, number: impl Fn(&Value) -> Option<i64>) -> Option<Bits> {
        // A run that has ended has no code.
        if state.finished {
            return None;
        }
        let mut code = state.active.iter().fold(0, |code, &active| code | self.states[active].bits);
        for &(var, field, min, max) in &self.vars {
            code |= field.put(number(&state.vars[var]).filter(|number| (min..=max).contains(number))?.abs_diff(min));
        }
        Some(code)
    }

    /// Sets the active states and the vars. The rest of a state that has a code is as before the start.
    pub(crate) fn unpack(&self, table: &Table, code: Bits, state: &mut RunState) {
        state.active.clear();
        self.activate(table, code, StateId::ROOT, &mut state.active);
        state.finished = false;
        for &(var, field, min, _) in &self.vars {
            state.vars[var] = Value::Whole(min.wrapping_add_unsigned(field.get(code)));
        }
    }

    fn activate(&self, table: &Table, code: Bits, mut state: StateId, active: &mut Vec<StateId>) {
        loop {
            active.push(state);
            let (children, choice) = (table.children(state), self.states[state].choice);
            state = match children {
                [] => return,
                [earlier @ .., last] if choice.width == 0 => {
                    earlier.iter().for_each(|&region| self.activate(table, code, region, active));
                    *last
                }
                _ => children[choice.get(code) as usize],
            };
        }
    }

    /// Every bit.
    pub(crate) fn all(&self) -> Bits {
        Field { shift: 0, width: self.width }.mask()
    }

    /// The bits that say whether a state is active.
    pub(crate) fn around(&self, state: StateId) -> Bits {
        self.states[state].around
    }

    /// The bits that say which of its descendants are.
    pub(crate) fn inside(&self, state: StateId) -> Bits {
        self.states[state].inside.mask()
    }

    /// Each var's bits.
    pub(crate) fn vars(&self) -> impl Iterator<Item = (VarId, Bits)> {
        self.vars.iter().map(|&(var, field, ..)| (var, field.mask()))
    }
}
