//! The wgpu back end. Weights and caches stay on the device, and a pass is waited for once.

mod context;
mod decoder;
mod matrix;
mod network;
mod pages;
mod recorder;
mod scratch;
#[cfg(test)]
mod tests;
mod tiling;
mod trial;
mod views;

pub(crate) use self::context::{GpuAdapter, GpuContext};
pub(crate) use self::decoder::GpuDecoder;
pub(crate) use self::matrix::DeviceMatrix;
pub(crate) use self::network::Network;
pub(crate) use self::recorder::{Bound, Recorder};
pub(crate) use self::scratch::{Role, Scratch};
pub(crate) use self::trial::quicker_device;
pub(crate) use self::views::Views;
