//! Puts an encoder on a device, whose passes the texts of all threads share.

use std::sync::Arc;

use afsmc_engine_base::Result;

use super::EncoderBackend;
use super::cpu::CpuEncoder;
use super::weights::EncoderWeights;
use crate::batcher::Batcher;
use crate::placement::Placeable;
use crate::pool::CpuPool;

/// The most tokens that each of the CPU's threads gets before other callers have a turn.
const TOKENS_IN_TURN: usize = 768;

struct Shared<B> {
    backend: B,
    /// The most tokens that it is given at once.
    capacity: usize,
    batcher: Batcher<Job, Vec<Vec<f32>>>,
}

struct Job {
    texts: Vec<Vec<u32>>,
    tokens: usize,
    layers: usize,
}

impl Placeable for Arc<EncoderWeights> {
    type Backend = dyn EncoderBackend;

    fn shape(&self) -> String {
        format!("{:?}", self.config)
    }

    fn on_cpu(&self, pool: &Arc<CpuPool>) -> Box<dyn EncoderBackend> {
        let backend = CpuEncoder { weights: self.clone(), pool: pool.clone() };
        Box::new(Shared { backend, capacity: TOKENS_IN_TURN * pool.threads(), batcher: Batcher::default() })
    }

    #[cfg(feature = "gpu")]
    fn on_gpu(&self, context: crate::gpu::GpuContext) -> Result<Box<dyn EncoderBackend>> {
        let backend = super::gpu::GpuEncoder::new(self, context)?;
        Ok(Box::new(Shared { capacity: backend.capacity(), backend, batcher: Batcher::default() }))
    }

    #[cfg(feature = "gpu")]
    fn run_trial(&self, backend: &dyn EncoderBackend, tokens: usize) -> Result<()> {
        backend.run(&[vec![0; tokens.min(self.config.window())]], self.config.layers).map(drop)
    }
}

impl<B: EncoderBackend> Shared<B> {
    fn pass(&self, jobs: &[Job]) -> Result<Vec<Vec<Vec<f32>>>> {
        let texts: Vec<_> = jobs.iter().flat_map(|job| job.texts.iter().cloned()).collect();
        let mut states = self.backend.run(&texts, jobs[0].layers)?.into_iter();
        Ok(jobs.iter().map(|job| states.by_ref().take(job.texts.len()).collect()).collect())
    }
}

impl<B: EncoderBackend> EncoderBackend for Shared<B> {
    fn describe(&self) -> String {
        self.backend.describe()
    }

    fn run(&self, texts: &[Vec<u32>], layers: usize) -> Result<Vec<Vec<f32>>> {
        let fits = |jobs: &[Job], job: &Job| {
            job.layers == jobs[0].layers
                && jobs.iter().chain([job]).map(|job| job.tokens).sum::<usize>() <= self.capacity
        };
        let (mut states, mut texts) = (Vec::new(), texts.iter().peekable());
        while let Some(first) = texts.next() {
            let mut job = Job { texts: vec![first.clone()], tokens: first.len(), layers };
            while let Some(text) = texts.next_if(|text| job.tokens + text.len() <= self.capacity) {
                job.tokens += text.len();
                job.texts.push(text.clone());
            }
            states.extend(self.batcher.run(job, fits, |jobs| self.pass(jobs)).1?);
        }
        Ok(states)
    }
}
