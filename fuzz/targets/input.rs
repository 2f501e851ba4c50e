//! Hands `checks/input.rs` to libFuzzer.

#![no_main]

#[path = "../checks/input.rs"]
mod input;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| input::check(bytes));
