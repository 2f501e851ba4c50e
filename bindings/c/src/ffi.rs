//! The exported functions. The header is their contract: each pointer is null, or points at what its type says.
//!
//! A pointer to one thing is taken as an `Option` of a reference or a box, which has the same representation.

#![expect(unsafe_code, reason = "C hands over texts and arrays as bare pointers, and needs unmangled names")]

use crate::run::{Id, Loaded, Output, Run};
use crate::status::{Outcome, Status, guarded, misuse, reason};
use crate::value::{BOOL, DURATION, FLOAT, Given, INT, JSON, Raw, TEXT};
use afsmc_runtime::{Content, ToValue};
use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

/// Where a result goes. C need not have initialised it.
type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

/// A `const char *` argument. Only C makes one.
#[repr(transparent)]
struct Text(*const c_char);

impl Text {
    fn bytes(&self) -> Option<&[u8]> {
        // SAFETY: it is not null, and by the header it then ends in a zero byte and lasts for the call.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    fn read(&self) -> Outcome<&str> {
        utf8(given(self.bytes())?)
    }

    fn value(&self, kind: i32) -> Raw {
        // A null text keeps a length, so that it is not taken for an empty one.
        Raw { text: self.0, length: self.bytes().map_or(1, <[u8]>::len), ..Raw::of(kind, 0) }
    }
}

/// # Safety
/// Unless `first` is null or `count` is 0, so many items must lie there, unchanged for `'a`.
unsafe fn items<'a, T>(first: *const T, count: usize) -> Outcome<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    // SAFETY: it is not null, and the caller vouches for the rest.
    given((!first.is_null()).then(|| unsafe { std::slice::from_raw_parts(first, count) }))
}

fn utf8(bytes: &[u8]) -> Outcome<&str> {
    str::from_utf8(bytes).or_else(|_| misuse("a text is not UTF-8"))
}

fn given<T>(pointer: Option<T>) -> Outcome<T> {
    pointer.map_or_else(|| misuse("a pointer is NULL"), Ok)
}

fn read(raw: &Raw) -> Outcome<Given<'_>> {
    let length = if matches!(raw.kind, TEXT | JSON) { raw.length } else { 0 };
    // SAFETY: by the header, a value of these kinds points at `length` bytes, which last for the call.
    Ok(Given(raw, utf8(unsafe { items(raw.text.cast::<u8>(), length) }?)?))
}

/// Works on a machine, which stays marked as broken if that panics.
fn with(machine: Option<&mut Run>, work: impl FnOnce(&mut Run) -> Outcome) -> Status {
    guarded(|| {
        let run = given(machine)?;
        if std::mem::replace(&mut run.is_broken, true) {
            return Err((Status::Broken, "an earlier call has met a bug in afsmc".into()));
        }
        let outcome = work(run);
        run.is_broken = false;
        outcome
    })
}

fn fetch<T>(machine: Option<&mut Run>, out: Out<T>, work: impl FnOnce(&mut Run) -> Outcome<T>) -> Status {
    with(machine, |run| {
        given(out)?.write(work(run)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn afsmc_reason() -> *const c_char {
    reason()
}

#[unsafe(no_mangle)]
extern "C" fn afsmc_bool(truth: bool) -> Raw {
    Raw::of(BOOL, truth.into())
}

#[unsafe(no_mangle)]
extern "C" fn afsmc_int(number: i64) -> Raw {
    Raw::of(INT, number)
}

#[unsafe(no_mangle)]
extern "C" fn afsmc_float(real: f64) -> Raw {
    Raw { real, ..Raw::of(FLOAT, 0) }
}

#[unsafe(no_mangle)]
extern "C" fn afsmc_duration(micros: i64) -> Raw {
    Raw::of(DURATION, micros)
}

#[unsafe(no_mangle)]
extern "C" fn afsmc_text(text: Text) -> Raw {
    text.value(TEXT)
}

#[unsafe(no_mangle)]
extern "C" fn afsmc_json(json: Text) -> Raw {
    json.value(JSON)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn afsmc_table_load(bytes: *const u8, length: usize, table: Out<Option<Box<Loaded>>>) -> Status {
    guarded(|| {
        let table = given(table)?.write(None);
        // SAFETY: by the header, `length` bytes lie there for the call.
        *table = Some(Box::new(Loaded::new(unsafe { items(bytes, length) }?)?));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn afsmc_table_free(_: Option<Box<Loaded>>) {}

#[unsafe(no_mangle)]
extern "C" fn afsmc_start(table: Option<&Loaded>, machine: Out<Option<Box<Run>>>) -> Status {
    guarded(|| {
        let machine = given(machine)?.write(None);
        let (run, outcome) = Run::start(given(table)?);
        *machine = Some(Box::new(run));
        outcome
    })
}

#[unsafe(no_mangle)]
extern "C" fn afsmc_free(_: Option<Box<Run>>) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn afsmc_send(machine: Option<&mut Run>, event: Text, fields: *const Raw, count: usize) -> Status {
    // SAFETY: by the header, `count` values lie there for the call.
    with(machine, |run| run.send(event.read()?, unsafe { items(fields, count) }?.iter().map(read)))
}

#[unsafe(no_mangle)]
extern "C" fn afsmc_feed(machine: Option<&mut Run>, line: Text) -> Status {
    with(machine, |run| run.feed(line.read()?))
}

#[unsafe(no_mangle)]
extern "C" fn afsmc_send_error(machine: Option<&mut Run>, reason: Text) -> Status {
    with(machine, |run| run.send_error(reason.read()?))
}

#[unsafe(no_mangle)]
extern "C" fn afsmc_advance(machine: Option<&mut Run>, now: i64) -> Status {
    with(machine, |run| run.advance(now))
}

#[unsafe(no_mangle)]
extern "C" fn afsmc_next_deadline(machine: Option<&mut Run>, deadline: Out<i64>) -> Status {
    fetch(machine, deadline, |run| run.machine.next_deadline().ok_or((Status::Refused, "no timer runs".into())))
}

#[unsafe(no_mangle)]
extern "C" fn afsmc_next(machine: Option<&mut Run>, output: Out<Output>) -> Status {
    fetch(machine, output, Run::next)
}

#[unsafe(no_mangle)]
extern "C" fn afsmc_choose(machine: Option<&mut Run>, id: Id, choice: Text, confidence: f64) -> Status {
    with(machine, |run| run.answer(id, |probe, _| Ok(Content::choice(probe, choice.read()?, confidence))))
}

#[unsafe(no_mangle)]
extern "C" fn afsmc_answer_text(machine: Option<&mut Run>, id: Id, text: Text) -> Status {
    with(machine, |run| run.answer(id, |_, _| Ok(Content::Text(text.read()?.into()))))
}

#[unsafe(no_mangle)]
extern "C" fn afsmc_answer_value(machine: Option<&mut Run>, id: Id, value: Option<&Raw>, confidence: f64) -> Status {
    with(machine, |run| {
        run.answer(id, |probe, table| {
            let typed = |given: Given| given.to_value(&probe.signature.result.as_ref()?.widened(), table);
            let value = value
                .map(read)
                .transpose()?
                .map(|given| typed(given).ok_or((Status::Invalid, "the value is not of the probe's type".into())));
            Ok(Content::Value { value: value.transpose()?, confidence })
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn afsmc_answer_error(machine: Option<&mut Run>, id: Id, reason: Text) -> Status {
    with(machine, |run| run.answer(id, |_, _| Ok(Content::Error(reason.read()?.into()))))
}

#[unsafe(no_mangle)]
extern "C" fn afsmc_reply(machine: Option<&mut Run>, id: Id, value: Option<&Raw>) -> Status {
    with(machine, |run| run.reply(id, None, value.map(read).transpose()?.map_or(Ok(().into()), Given::to_json)))
}

#[unsafe(no_mangle)]
extern "C" fn afsmc_reply_error(machine: Option<&mut Run>, id: Id, attempt: u32, reason: Text) -> Status {
    with(machine, |run| run.reply(id, Some(attempt), Err(reason.read()?.into())))
}

#[unsafe(no_mangle)]
extern "C" fn afsmc_get(machine: Option<&mut Run>, name: Text, value: Out<Raw>) -> Status {
    fetch(machine, value, |run| run.get(name.read()?))
}

#[unsafe(no_mangle)]
extern "C" fn afsmc_is_in(machine: Option<&mut Run>, state: Text, is_active: Out<bool>) -> Status {
    fetch(machine, is_active, |run| run.machine.is_in(state.read()?).or_else(|flaw| misuse(flaw.to_string())))
}

#[unsafe(no_mangle)]
extern "C" fn afsmc_state(machine: Option<&mut Run>, position: usize) -> *const c_char {
    machine.and_then(|run| run.leaf(position)).unwrap_or_default()
}

#[unsafe(no_mangle)]
extern "C" fn afsmc_is_over(machine: Option<&mut Run>) -> bool {
    machine.is_none_or(|run| run.is_broken || run.machine.is_over())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_a_status_and_breaks_its_machine() {
        let table = Loaded::new(include_bytes!("../../../tests/tables/v2-everything.table")).unwrap();
        let (mut run, _) = Run::start(&table);
        assert_eq!(with(Some(&mut run), |_| panic!("on purpose")), Status::Broken);
        assert_eq!(afsmc_advance(Some(&mut run), 1), Status::Broken);
        assert!(afsmc_is_over(Some(&mut run)));
    }
}
