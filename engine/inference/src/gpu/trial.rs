//! What `auto` does beside a GPU: it times a probe on each device once, and keeps the times on disk.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use afsmc_engine_base::cache::{CacheEntry, TIMINGS};
use afsmc_engine_base::{Progress, Result};

use super::GpuAdapter;
use crate::placement::Placeable;
use crate::pool::CpuPool;

const TOKENS: usize = 24;
/// A card takes this long to reach its speed.
const WARMING: Duration = Duration::from_millis(250);
/// A GPU adds about 0.15 s to each start, so it must save this much on each probe.
const LEAST_SAVING: Duration = Duration::from_millis(1);

/// Tells `progress` of a GPU that fails, and once of one that is too slow.
pub(crate) fn quicker_device<W: Placeable>(
    weights: &W,
    pool: &Arc<CpuPool>,
    cache: &Path,
    find_adapter: impl FnOnce() -> Option<GpuAdapter>,
    progress: &mut dyn FnMut(Progress),
) -> Result<Box<W::Backend>> {
    let entry = |device: String| CacheEntry::new(cache, TIMINGS, &(weights.shape(), device));
    let (cpu, cpu_entry) = (weights.on_cpu(pool), entry(pool.describe()));
    // Finding an adapter takes longer than many such passes.
    if cpu_entry.read().is_some_and(|time: Duration| time <= LEAST_SAVING) {
        return Ok(cpu);
    }
    let Some(adapter) = find_adapter() else { return Ok(cpu) };
    let cpu_time = cpu_entry.read().map_or_else(|| time(weights, &cpu, &cpu_entry), Ok)?;
    let (gpu_entry, is_worth_it) = (entry(adapter.identity()), |time: Duration| time + LEAST_SAVING < cpu_time);
    let known = gpu_entry.read();
    if !is_worth_it(known.unwrap_or_default()) {
        tracing::info!(?cpu_time, gpu_time = ?known, "taking the CPU, as the GPU would gain too little");
        return Ok(cpu);
    }
    let tried = adapter.open().and_then(|context| weights.on_gpu(context)).and_then(|gpu| {
        let time = known.map_or_else(|| time(weights, &gpu, &gpu_entry), Ok)?;
        Ok((gpu, time))
    });
    let reason = match tried {
        Ok((gpu, time)) if is_worth_it(time) => return Ok(gpu),
        Ok((_, time)) => format!("a probe takes {cpu_time:.1?} there, and {time:.1?} on the GPU"),
        Err(failure) => failure.to_string(),
    };
    // A `Progress` is `Copy`, and this happens once in a load.
    progress(Progress::FallingBack { reason: reason.leak() });
    Ok(cpu)
}

/// The quickest of several passes, so that other work on the machine counts for little.
fn time<W: Placeable>(weights: &W, backend: &W::Backend, entry: &CacheEntry) -> Result<Duration> {
    // The first may also compile kernels.
    weights.run_trial(backend, TOKENS)?;
    let (began, mut best) = (Instant::now(), Duration::MAX);
    while began.elapsed() < WARMING {
        let start = Instant::now();
        weights.run_trial(backend, TOKENS)?;
        best = best.min(start.elapsed());
    }
    if let Err(cause) = entry.lock().and_then(|_lock| entry.write(&best)) {
        tracing::debug!(%cause, "the device will be timed again");
    }
    Ok(best)
}

#[cfg(test)]
mod tests {
    use afsmc_engine_base::EngineError;

    use super::*;
    use crate::gpu::GpuContext;

    /// Stands for a model. A device is its name, and how long its pass sleeps.
    struct Sleeper {
        cpu: u64,
        gpu: Option<u64>,
    }

    impl Placeable for Sleeper {
        type Backend = (&'static str, u64);

        fn shape(&self) -> String {
            String::new()
        }

        fn on_cpu(&self, _: &Arc<CpuPool>) -> Box<Self::Backend> {
            Box::new(("CPU", self.cpu))
        }

        fn on_gpu(&self, _: GpuContext) -> Result<Box<Self::Backend>> {
            self.gpu.map(|time| Box::new(("GPU", time))).ok_or_else(|| EngineError::Gpu("a kernel is refused".into()))
        }

        fn run_trial(&self, backend: &Self::Backend, _: usize) -> Result<()> {
            std::thread::sleep(Duration::from_millis(backend.1));
            Ok(())
        }
    }

    /// The device and the reports of a first start, and of a second.
    fn start_twice(model: &Sleeper) -> [(&'static str, String); 2] {
        let (cache, pool) = (tempfile::tempdir().unwrap(), Arc::new(CpuPool::new(None, None).unwrap()));
        [(); 2].map(|()| {
            let mut said = String::new();
            let mut progress = |progress| said += &format!("{progress:?}");
            let device = quicker_device(model, &pool, cache.path(), || GpuAdapter::find(true), &mut progress);
            (device.unwrap().0, said)
        })
    }

    #[test]
    #[ignore = "needs a wgpu adapter"]
    fn auto_takes_the_quicker_device_and_says_why_it_falls_back() {
        assert_eq!(start_twice(&Sleeper { cpu: 100, gpu: Some(0) }), [("GPU", String::new()), ("GPU", String::new())]);
        for (device, said) in start_twice(&Sleeper { cpu: 5, gpu: None }) {
            assert!(device == "CPU" && said.contains("a kernel is refused"), "{device} {said}");
        }
        let [first, second] = start_twice(&Sleeper { cpu: 5, gpu: Some(100) });
        assert!(first.0 == "CPU" && first.1.contains("on the GPU"), "{first:?}");
        assert_eq!(second, ("CPU", String::new()));
        // Work that is this quick never tries the GPU.
        assert_eq!(start_twice(&Sleeper { cpu: 0, gpu: None }), [("CPU", String::new()), ("CPU", String::new())]);
    }
}
