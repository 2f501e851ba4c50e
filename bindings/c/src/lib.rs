//! The library behind `include/afsmc.h`, which documents it.
//!
//! `ffi` holds the exported functions, and is the only module that touches a pointer.

mod ffi;
mod run;
mod status;
mod value;
