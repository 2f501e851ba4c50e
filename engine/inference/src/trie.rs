//! Telling candidates of several tokens apart.
//!
//! Only the tokens at which candidates part ways are scored. Shared tokens and the rest of a
//! candidate that already stands alone are not, so length gives no advantage.

use afsmc_engine_base::math::log_sum_exp;
use afsmc_engine_base::{EngineError, Result};

/// The places at which a set of candidates part ways.
#[derive(Clone)]
pub struct Trie {
    forks: Vec<Fork>,
    /// The tokens to run after the prompt, so that every fork is reached.
    branches: Vec<Vec<u32>>,
    candidates: usize,
}

#[derive(Clone)]
struct Fork {
    /// The fork comes after `depth` tokens of this branch.
    branch: usize,
    depth: usize,
    edges: Vec<Edge>,
}

#[derive(Clone)]
struct Edge {
    /// One token, or all that can end a candidate which others continue.
    tokens: Vec<u32>,
    candidates: Vec<usize>,
}

impl Trie {
    /// `endings` are the tokens that show a candidate to be complete, as `1` is where `10` is not.
    pub(crate) fn new(candidates: &[Vec<u32>], endings: &[u32]) -> Result<Self> {
        let mut order: Vec<usize> = (0..candidates.len()).collect();
        order.sort_by_key(|&index| &candidates[index]);
        if let Some(pair) = order.windows(2).find(|pair| candidates[pair[0]] == candidates[pair[1]]) {
            let message = format!("candidates {} and {} are the same", pair[0], pair[1]);
            return Err(EngineError::BadRequest(message));
        }
        let mut trie = Self { forks: Vec::new(), branches: Vec::new(), candidates: order.len() };
        let mut groups = vec![order.as_slice()];
        while let Some(group) = groups.pop() {
            let &[first, .., last] = group else { continue };
            let depth = common_prefix(&candidates[first], &candidates[last]);
            let next = |index: usize| candidates[index].get(depth).copied();
            let mut edges = Vec::new();
            for part in group.chunk_by(|&a, &b| next(a) == next(b)) {
                let unused = |&token: &u32| group.iter().all(|&index| next(index) != Some(token));
                let tokens = match next(part[0]) {
                    Some(token) => vec![token],
                    None => endings.iter().copied().filter(unused).collect(),
                };
                edges.push(Edge { tokens, candidates: part.into() });
                groups.push(part);
            }
            let branch = trie.branch_through(&candidates[first][..depth]);
            trie.forks.push(Fork { branch, depth, edges });
        }
        Ok(trie)
    }

    /// Forks are found depth first, so a path either extends the newest branch or needs its own.
    fn branch_through(&mut self, path: &[u32]) -> usize {
        self.branches.pop_if(|branch| path.starts_with(branch));
        self.branches.push(path.into());
        self.branches.len() - 1
    }

    /// The tokens to run after the prompt, so that every fork is reached.
    pub fn branches(&self) -> &[Vec<u32>] {
        &self.branches
    }

    /// The logits needed: a branch, how many of its tokens come first, and the token to score.
    pub fn reads(&self) -> impl Iterator<Item = (usize, usize, u32)> {
        self.forks.iter().flat_map(|fork| {
            let tokens = fork.edges.iter().flat_map(|edge| &edge.tokens);
            tokens.map(|&token| (fork.branch, fork.depth, token))
        })
    }

    /// The candidates' log-probabilities, from the logits of [`Self::reads`].
    ///
    /// `prior` holds the same logits for an input that says nothing. With it, each fork is
    /// corrected so that such an input would leave all candidates equally likely.
    pub fn log_probabilities(&self, logits: &[f32], prior: Option<&[f32]>) -> Vec<f64> {
        let mut totals = vec![0.0; self.candidates];
        let mut read = 0;
        for fork in &self.forks {
            let mut scores = Vec::new();
            for edge in &fork.edges {
                let span = read..read + edge.tokens.len();
                read = span.end;
                let score = |all: &[f32]| log_sum_exp(all[span.clone()].iter().map(|&x| x.into()));
                let share = (edge.candidates.len() as f64).ln();
                scores.push(score(logits) + prior.map_or(0.0, |prior| share - score(prior)));
            }
            let sum = log_sum_exp(scores.iter().copied());
            for (edge, score) in fork.edges.iter().zip(scores) {
                edge.candidates.iter().for_each(|&index| totals[index] += score - sum);
            }
        }
        totals
    }
}

/// How many tokens two lists share at their start.
pub fn common_prefix(a: &[u32], b: &[u32]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    const END: u32 = 99;

    /// Probabilities from a model whose logit for a token after a path is `logit`.
    fn read(candidates: &[Vec<u32>], logit: impl Fn(&[u32], u32) -> f32) -> Vec<f64> {
        let trie = Trie::new(candidates, &[END]).unwrap();
        let ask = |(branch, depth, token): (usize, _, _)| logit(&trie.branches[branch][..depth], token);
        let logits: Vec<f32> = trie.reads().map(ask).collect();
        trie.log_probabilities(&logits, None).into_iter().map(f64::exp).collect()
    }

    #[test]
    fn any_candidate_can_win_whatever_it_shares() {
        let candidates = [vec![1], vec![1, 0], vec![1, 0, 0], vec![1, 2, 3], vec![1, 2, 4], vec![5, 6], vec![5]];
        for (index, wanted) in candidates.iter().enumerate() {
            let spelled = [wanted.as_slice(), &[END]].concat();
            let follows = |path: &[u32], token| spelled.starts_with(&[path, &[token]].concat());
            let found = read(&candidates, |path, token| 12.0 * f32::from(follows(path, token)));
            assert!(found[index] > 0.99, "{wanted:?}: {found:?}");
            assert!((found.iter().sum::<f64>() - 1.0).abs() < 1e-9);
        }
    }

    #[test]
    fn a_long_candidate_neither_gains_nor_loses_by_its_tail() {
        for tail in [-20.0, 20.0] {
            let logit = |path: &[u32], _| if path.is_empty() { 1.0 } else { tail };
            let found = read(&[vec![1], vec![2, 3, 4, 5]], logit);
            assert!((found[0] - 0.5).abs() < 1e-9, "{found:?}");
        }
    }

    #[test]
    fn the_prior_itself_leaves_all_candidates_equal() {
        let trie = Trie::new(&[vec![1, 2], vec![1, 3], vec![1], vec![4]], &[END]).unwrap();
        let logits: Vec<f32> = trie.reads().map(|(_, _, token)| token as f32).collect();
        for score in trie.log_probabilities(&logits, Some(&logits)) {
            assert!((score.exp() - 0.25).abs() < 1e-9);
        }
    }
}
