//! How a call ended, and why.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ffi::c_char;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// `afsmc_status`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub(crate) enum Status {
    Ok = 0,
    Deferred = 1,
    Refused = 2,
    Invalid = -1,
    Fault = -2,
    Misuse = -3,
    Broken = -4,
}

/// A status other than `Ok`, with its reason.
pub(crate) type Outcome<T = ()> = Result<T, (Status, Cow<'static, str>)>;

thread_local! {
    /// With a zero byte at its end.
    static REASON: RefCell<String> = RefCell::new("\0".into());
}

pub(crate) fn misuse<T>(reason: impl Into<Cow<'static, str>>) -> Outcome<T> {
    Err((Status::Misuse, reason.into()))
}

/// Does a call's work, keeps its reason, and lets no panic out.
pub(crate) fn guarded(work: impl FnOnce() -> Outcome) -> Status {
    let outcome = catch_unwind(AssertUnwindSafe(work));
    let Err((status, reason)) = outcome.unwrap_or(Err((Status::Broken, "a bug in afsmc; please report it".into())))
    else {
        return Status::Ok;
    };
    // A thread that is ending has no reason any more.
    let _ = REASON.try_with(|kept| {
        let mut kept = kept.borrow_mut();
        kept.clear();
        kept.extend([&*reason, "\0"]);
    });
    status
}

pub(crate) fn reason() -> *const c_char {
    REASON.try_with(|kept| kept.borrow().as_ptr().cast()).unwrap_or(c"".as_ptr())
}
