//! The engine through its public API. One binary, so that it is linked once.

mod batches;
mod conversation;
mod downloads;
mod encoder_devices;
mod families;
mod fitting;
mod forward;
mod layers;
mod loading;
mod outside;
mod questions;
mod tiny;
#[cfg(unix)]
mod wire;
