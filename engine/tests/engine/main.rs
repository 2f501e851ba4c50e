//! The engine through its public API. One binary, so that it is linked once.

mod batches;
mod conversation;
mod downloads;
mod encoder_devices;
mod encoders;
mod families;
mod fitting;
mod forward;
mod intents;
mod layers;
mod loading;
mod outside;
mod questions;
mod tiny;
mod values;
#[cfg(unix)]
mod wire;
