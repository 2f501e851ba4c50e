//! Many caches on one device. Their rows are cut to its capacity, and share its passes.

use std::ops::Range;
use std::sync::Arc;

use afsmc_engine_base::Result;
use half::f16;

use crate::backend::{Backend, Cache, GpuWork, MOST_RANKED, PassOutput, PassRequest, Row};
use crate::batcher::Batcher;
use crate::weights::Weights;

/// What the CPU and the GPU each supply for a language model.
pub(crate) trait Passes: Send + Sync + 'static {
    /// One cache's keys and values.
    type Slots: Default + Send;

    /// See [`Backend::describe`].
    fn describe(&self) -> String;

    fn gpu_work(&self) -> Option<GpuWork> {
        None
    }

    fn weights(&self) -> &Weights;

    /// The most rows in a pass, if none looks further than `end`.
    fn capacity(&self, end: usize) -> usize;

    /// Runs all of `jobs` together. They have the same number of layers.
    fn run(&self, jobs: &mut [Job<Self::Slots>]) -> Result<Vec<PassOutput>>;

    /// See [`Cache::save`].
    fn save(&self, slots: &Self::Slots, layer: usize, count: usize) -> Result<Vec<f16>>;

    /// See [`Cache::load`].
    fn load(&self, slots: &mut Self::Slots, layer: usize, saved: &[f16]) -> Result<()>;

    /// See [`Cache::truncate`].
    fn truncate(&self, _slots: &mut Self::Slots, _count: usize) {}
}

/// One cache's part in a pass. The fields are those of a [`PassRequest`].
pub(crate) struct Job<Slots> {
    pub slots: Slots,
    pub rows: Vec<Row>,
    /// How many layers to run.
    pub layers: usize,
    pub depths: Vec<usize>,
    pub reads: Vec<usize>,
    pub ranks: bool,
}

impl<Slots> Job<Slots> {
    /// How many slots it needs.
    pub(crate) fn end(&self) -> usize {
        self.rows.last().map_or(0, |row| row.end)
    }

    /// The rows whose logits are all wanted.
    pub(crate) fn ranked(&self) -> &[usize] {
        if self.ranks { &self.reads } else { &[] }
    }
}

/// The rows that each of `jobs` has in their pass.
pub(crate) fn spans<Slots>(jobs: &[Job<Slots>]) -> Vec<Range<usize>> {
    jobs.iter().scan(0, |end, job| Some(std::mem::replace(end, *end + job.rows.len())..*end)).collect()
}

pub(crate) struct SharedDevice<D: Passes> {
    device: D,
    batcher: Batcher<Job<D::Slots>, PassOutput>,
}

struct DeviceCache<D: Passes> {
    shared: Arc<SharedDevice<D>>,
    slots: D::Slots,
}

impl<D: Passes> SharedDevice<D> {
    pub(crate) fn backend(device: D) -> Box<dyn Backend> {
        Box::new(Arc::new(Self { device, batcher: Batcher::default() }))
    }

    fn fits(&self, jobs: &[Job<D::Slots>], job: &Job<D::Slots>) -> bool {
        let all = || jobs.iter().chain([job]);
        let capacity = self.device.capacity(all().map(Job::end).max().unwrap_or(0));
        all().all(|other| other.layers == job.layers)
            && all().map(|job| job.rows.len()).sum::<usize>() <= capacity
            && all().map(|job| job.ranked().len()).sum::<usize>() <= MOST_RANKED
    }
}

impl<D: Passes> Backend for Arc<SharedDevice<D>> {
    fn describe(&self) -> String {
        self.device.describe()
    }

    fn new_cache(&self) -> Box<dyn Cache> {
        Box::new(DeviceCache { shared: self.clone(), slots: D::Slots::default() })
    }

    fn gpu_work(&self) -> Option<GpuWork> {
        self.device.gpu_work()
    }
}

impl<D: Passes> Cache for DeviceCache<D> {
    fn weights(&self) -> &Weights {
        self.shared.device.weights()
    }

    fn capacity(&self) -> usize {
        self.shared.device.capacity(0)
    }

    fn run(&mut self, rows: &[Row], wanted: PassRequest) -> Result<PassOutput> {
        let shared = &*self.shared;
        let layers = wanted.last_depth().map_or(self.weights().config().layers, |depth| depth + 1);
        let capacity = shared.device.capacity(rows.last().map_or(0, |row| row.end));
        // Batches of one size, in whole tiles, leave no small one to pay for all the weights alone.
        let size = rows.len().div_ceil(rows.len().div_ceil(capacity)).next_multiple_of(24).min(capacity);
        let mut shown = PassOutput::new(wanted.depths.len());
        for (first, rows) in (0..).step_by(size).zip(rows.chunks(size)) {
            let reads = wanted.reads.iter().filter_map(|read| read.checked_sub(first)).filter(|&read| read < size);
            let (slots, depths) = (std::mem::take(&mut self.slots), wanted.depths.into());
            let job = Job { slots, rows: rows.into(), layers, depths, reads: reads.collect(), ranks: wanted.ranks };
            let (job, output) =
                shared.batcher.run(job, |jobs, job| shared.fits(jobs, job), |jobs| shared.device.run(jobs));
            self.slots = job.slots;
            shown.append(output?);
        }
        Ok(shown)
    }

    fn save(&self, layer: usize, slots: usize) -> Result<Vec<f16>> {
        self.shared.device.save(&self.slots, layer, slots)
    }

    fn load(&mut self, layer: usize, saved: &[f16]) -> Result<()> {
        self.shared.device.load(&mut self.slots, layer, saved)
    }

    fn truncate(&mut self, slots: usize) {
        self.shared.device.truncate(&mut self.slots, slots);
    }
}

impl<D: Passes> Drop for DeviceCache<D> {
    fn drop(&mut self) {
        self.truncate(0);
    }
}
