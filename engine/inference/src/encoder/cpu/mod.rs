//! The encoder on the CPU. A few tokens are shared out by columns, and many by texts.

mod attention;
mod pass;

use std::sync::Arc;

use afsmc_engine_base::Result;

use self::pass::EncoderPass;
use super::EncoderBackend;
use super::weights::EncoderWeights;
use crate::pool::{CpuPool, TeamJob};

/// About the most tokens in one thread's pass: enough to hide the weights' way from memory, and few enough for the
/// activations to stay in the cache.
const BATCH: usize = 96;
/// Each member of a team quantises all of a matrix's inputs for itself, so more would gain little.
const LARGEST_TEAM: usize = 8;

pub(super) struct CpuEncoder {
    pub weights: Arc<EncoderWeights>,
    pub pool: Arc<CpuPool>,
}

impl EncoderBackend for CpuEncoder {
    fn describe(&self) -> String {
        self.pool.describe()
    }

    fn run(&self, texts: &[Vec<u32>], layers: usize) -> Result<Vec<Vec<f32>>> {
        let Self { weights, pool } = self;
        let (mut batches, mut rest) = (Vec::new(), texts);
        while let [first, later @ ..] = rest {
            let mut rows = first.len();
            let fits = |text: &&Vec<u32>| {
                rows += text.len();
                rows <= BATCH
            };
            let batch;
            (batch, rest) = rest.split_at(1 + later.iter().take_while(fits).count());
            batches.push((batch, Vec::new()));
        }
        // What is left over when each thread has had its share of the batches would keep the others waiting.
        let whole_rounds = batches.len() - batches.len() % pool.threads();
        let (alone, together) = batches.split_at_mut(if pool.threads() > 1 { whole_rounds } else { 0 });
        let pass = |texts, team| EncoderPass::new(weights.clone(), pool.instructions(), texts, layers, team);
        // Others that share the threads get a turn between rounds.
        for round in alone.chunks_mut(4 * pool.threads()) {
            pool.session(|| {
                pool.for_each(round.iter_mut(), |(): &mut (), _, (texts, states)| {
                    let pass = pass(texts, 1);
                    pass.work(0);
                    *states = pass.states();
                });
            });
        }
        for (texts, states) in together {
            let team = pool.threads().min(LARGEST_TEAM);
            let pass = Arc::new(pass(texts, team));
            pool.team(team, pass.clone());
            *states = pass.states();
        }
        Ok(batches.into_iter().flat_map(|(_, states)| states).collect())
    }
}

/// The summed square of each input of each matrix, over `texts`. Takes `weights`, and so unmaps its file.
pub(super) fn input_energies(weights: Arc<EncoderWeights>, pool: &CpuPool, texts: &[Vec<u32>]) -> Vec<Vec<f32>> {
    let layers = weights.config.layers;
    EncoderPass::new(weights, pool.instructions(), texts, layers, 1).input_energies()
}
