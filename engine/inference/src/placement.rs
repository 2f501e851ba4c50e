//! Choosing a model's device. It is chosen once, as devices round differently and no answer may depend on the load.

use std::path::Path;
use std::sync::Arc;

use afsmc_engine_base::{EngineError, Progress, Result};

use crate::backend::Device;
use crate::pool::CpuPool;

/// Weights that can run on either kind of device.
pub(crate) trait Placeable {
    type Backend: ?Sized;

    /// All that decides its speed, in any words.
    #[cfg_attr(not(feature = "gpu"), expect(dead_code, reason = "there is nothing to compare"))]
    fn shape(&self) -> String;

    fn on_cpu(&self, pool: &Arc<CpuPool>) -> Box<Self::Backend>;

    #[cfg(feature = "gpu")]
    fn on_gpu(&self, context: crate::gpu::GpuContext) -> Result<Box<Self::Backend>>;

    /// Runs a text of so many tokens.
    #[cfg(feature = "gpu")]
    fn run_trial(&self, backend: &Self::Backend, tokens: usize) -> Result<()>;
}

#[cfg(not(feature = "gpu"))]
pub(crate) fn place<W: Placeable>(
    weights: &W,
    device: Device,
    pool: &Arc<CpuPool>,
    _cache: &Path,
    _progress: &mut dyn FnMut(Progress),
) -> Result<Box<W::Backend>> {
    match device {
        Device::Gpu => Err(EngineError::Gpu("this program was built without the `gpu` feature".into())),
        Device::Auto | Device::Cpu => Ok(weights.on_cpu(pool)),
    }
}

#[cfg(feature = "gpu")]
pub(crate) fn place<W: Placeable>(
    weights: &W,
    device: Device,
    pool: &Arc<CpuPool>,
    cache: &Path,
    progress: &mut dyn FnMut(Progress),
) -> Result<Box<W::Backend>> {
    use crate::gpu::{GpuAdapter, quicker_device};

    match device {
        Device::Gpu => {
            let adapter = GpuAdapter::find(true).ok_or_else(|| EngineError::Gpu("no adapter was found".into()))?;
            weights.on_gpu(adapter.open()?)
        }
        Device::Auto if GpuAdapter::may_be_real() => {
            quicker_device(weights, pool, cache, || GpuAdapter::find(false), progress)
        }
        Device::Auto | Device::Cpu => Ok(weights.on_cpu(pool)),
    }
}
