//! Hands `checks/source.rs` to libFuzzer.

#![no_main]

#[path = "../checks/source.rs"]
mod source;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| source::check(bytes));
