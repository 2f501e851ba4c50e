//! A cache together with the tokens that it holds.

use crate::backend::{Backend, Cache, MOST_RANKED, States};
use crate::config::DecoderConfig;
use crate::prompt_rows::{PromptRows, PromptStart};
use crate::trie::{Trie, common_prefix};
use afsmc_engine_base::{EngineError, Result};

/// About how many slots the prompts of a group may add to the cache, unless one pass takes more rows.
const GROUP_SLOTS: usize = 1024;

/// Runs prompts, and computes only what each adds to the tokens that are cached.
///
/// Prompts that are given together share passes. Each gets the numbers that it would get alone, bit for bit.
pub struct Sequence {
    cache: Box<dyn Cache>,
    tokens: Vec<u32>,
    origin: PromptStart,
    stops: Vec<u32>,
}

/// What decides how many prompts go into a group.
struct Grouping {
    /// How many tokens may follow a prompt, and how many slots all that follows it takes.
    longer: usize,
    spare: usize,
    most_prompts: usize,
    /// The most tokens that a prompt shares with the first.
    most_shared: usize,
}

impl Grouping {
    fn new(longer: usize, spare: usize) -> Self {
        Self { longer, spare, most_prompts: usize::MAX, most_shared: usize::MAX }
    }
}

impl Sequence {
    pub(crate) fn new(backend: &dyn Backend, config: &DecoderConfig) -> Self {
        let origin = PromptStart { room: config.context, ..PromptStart::default() };
        Self { cache: backend.new_cache(), tokens: Vec::new(), origin, stops: config.stops.clone() }
    }

    /// Forgets the prompt, and lets the next ones begin at `origin`. The caller fills the slots before it.
    pub(crate) fn move_to(&mut self, origin: PromptStart) -> &mut dyn Cache {
        self.tokens.clear();
        self.origin = origin;
        &mut *self.cache
    }

    pub(crate) fn cache(&self) -> &dyn Cache {
        &*self.cache
    }

    /// Refuses a prompt of so many tokens, unless it fits.
    pub fn check_room(&self, tokens: usize) -> Result<()> {
        let limit = self.origin.room;
        if tokens > limit { Err(EngineError::TooLong { tokens, limit }) } else { Ok(()) }
    }

    /// How many of the first tokens of `prompt` are cached.
    pub fn shared(&self, prompt: &[u32]) -> usize {
        common_prefix(&self.tokens, prompt)
    }

    /// Forgets all but the first `count` tokens.
    pub fn roll_back(&mut self, count: usize) {
        self.tokens.truncate(count);
    }

    /// Caches `prompt`.
    pub fn fill(&mut self, prompt: &[u32]) -> Result<()> {
        self.check_prompt(prompt, 0)?;
        let mut pass = self.begin(prompt);
        pass.add(prompt);
        self.cache.fill(&pass.rows)?;
        self.tokens = prompt.into();
        Ok(())
    }

    /// The logits of the tokens that `trie` asks about after `prompt`, all from one pass.
    pub fn score(&mut self, prompt: &[u32], trie: &Trie) -> Result<Vec<f32>> {
        Ok(self.score_all(&[prompt], trie)?.concat())
    }

    /// The same for each of `prompts`.
    pub fn score_all(&mut self, prompts: &[impl AsRef<[u32]>], trie: &Trie) -> Result<Vec<Vec<f32>>> {
        self.in_groups(prompts, Grouping::new(longest_branch(trie), branch_tokens(trie)), |sequence, group| {
            let mut pass = sequence.begin(group[0]);
            for prompt in group {
                let end = pass.add(prompt);
                pass.branch_off(&end, trie);
            }
            let States { logits, .. } = finite(sequence.cache.states(&pass.rows, &[], &pass.logits)?)?;
            sequence.tokens = group[0].into();
            Ok((0..group.len()).map(|index| nth_share(&logits, index, group.len())).collect())
        })
    }

    /// Decodes greedily until the reply ends or has `max_tokens`. Only `prompt` stays cached.
    pub fn decode(&mut self, prompt: &[u32], max_tokens: usize) -> Result<Vec<u32>> {
        Ok(self.decode_all(&[prompt], max_tokens)?.concat())
    }

    /// The same for each of `prompts`. Each pass adds a token to every reply that goes on.
    pub fn decode_all(&mut self, prompts: &[impl AsRef<[u32]>], max_tokens: usize) -> Result<Vec<Vec<u32>>> {
        self.decode_until(prompts, max_tokens, |_| false)
    }

    /// The same, but a reply also ends once it `is_complete`.
    pub(crate) fn decode_until(
        &mut self,
        prompts: &[impl AsRef<[u32]>],
        max_tokens: usize,
        is_complete: impl Fn(&[u32]) -> bool,
    ) -> Result<Vec<Vec<u32>>> {
        let goes_on = |reply: &[u32]| reply.len() < max_tokens && !is_complete(reply);
        let grouping = Grouping { most_prompts: MOST_RANKED, ..Grouping::new(max_tokens, max_tokens) };
        self.in_groups(prompts, grouping, |sequence, group| {
            let (mut pass, mut replies) = (sequence.begin(group[0]), vec![Vec::new(); group.len()]);
            let mut open = Vec::new();
            for (index, prompt) in group.iter().enumerate().filter(|_| goes_on(&[])) {
                open.push((index, pass.add(prompt)));
                pass.leave_room(max_tokens);
            }
            while !open.is_empty() {
                let reads: Vec<usize> = open.iter().map(|(_, end)| end.row).collect();
                let likeliest = sequence.cache.likeliest(&std::mem::take(&mut pass.rows), &reads, 1)?;
                sequence.tokens = group[0].into();
                for ((index, end), best) in std::mem::take(&mut open).into_iter().zip(likeliest) {
                    let &(token, _) = best.first().ok_or(EngineError::NotFinite)?;
                    if !sequence.stops.contains(&token) {
                        replies[index].push(token);
                        if goes_on(&replies[index]) {
                            open.push((index, pass.extend(end, &[token])));
                        }
                    }
                }
            }
            Ok(replies)
        })
    }

    /// Shows `see`, for each of `prompts` in turn, the states after `depths` layers of its tokens from `first` on and of
    /// `aside`, which follows it, and the logits for `trie`, which does not see the aside. Each must have a token `first`.
    ///
    /// The pass may stop early, so only the tokens before `first` stay cached.
    pub fn states_all<T>(
        &mut self,
        (prompts, aside): (&[impl AsRef<[u32]>], &[u32]),
        first: usize,
        depths: &[usize],
        trie: Option<&Trie>,
        mut see: impl FnMut(&[u32], States) -> T,
    ) -> Result<Vec<T>> {
        let [longest, tokens] = trie.map_or([0; 2], |trie| [longest_branch(trie), branch_tokens(trie)]);
        let grouping = Grouping { most_shared: first, ..Grouping::new(aside.len().max(longest), aside.len() + tokens) };
        let width = self.cache.weights().config().hidden;
        self.in_groups(prompts, grouping, |sequence, group| {
            if sequence.shared(group[0]) < first {
                sequence.fill(&group[0][..first])?;
            }
            sequence.roll_back(first);
            let (mut pass, mut spans) =
                (PromptRows::new(sequence.origin.clone(), &group[0][..first], first), Vec::new());
            for prompt in group {
                let end = pass.add(prompt);
                pass.extend(end.clone(), aside);
                spans.push(width * (end.row + 1 + first - prompt.len())..width * pass.rows.len());
                trie.inspect(|trie| pass.branch_off(&end, trie));
            }
            let States { hidden, logits } = finite(sequence.cache.states(&pass.rows, depths, &pass.logits)?)?;
            let states = spans.into_iter().enumerate().map(|(index, span)| States {
                hidden: hidden.iter().map(|all| all[span.clone()].into()).collect(),
                logits: nth_share(&logits, index, group.len()),
            });
            Ok(group.iter().zip(states).map(|(prompt, states)| see(prompt, states)).collect())
        })
    }

    /// Lets `run` have a group of prompts at a time, and gathers its result for each.
    fn in_groups<T>(
        &mut self,
        prompts: &[impl AsRef<[u32]>],
        Grouping { longer, spare, most_prompts, most_shared }: Grouping,
        mut run: impl FnMut(&mut Self, &[&[u32]]) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        let prompts: Vec<&[u32]> = prompts.iter().map(AsRef::as_ref).collect();
        prompts.iter().try_for_each(|prompt| self.check_prompt(prompt, longer))?;
        let (mut results, room) = (Vec::new(), self.cache.capacity().max(GROUP_SLOTS));
        while let rest @ [first, ..] = &prompts[results.len()..] {
            let mut slots = first.len() - self.shared(first).min(most_shared) + spare;
            let fits = |prompt: &&&[u32]| {
                slots += (prompt.len() - common_prefix(first, prompt).min(most_shared)).max(1) + spare;
                slots <= room
            };
            let count = 1 + rest[1..].iter().take(most_prompts - 1).take_while(fits).count();
            let outcome = run(self, &rest[..count]);
            if count > 1 {
                self.cache.truncate(self.origin.slot + self.tokens.len());
            }
            results.extend(outcome?);
        }
        Ok(results)
    }

    fn check_prompt(&self, prompt: &[u32], more: usize) -> Result<()> {
        self.check_room(prompt.len().saturating_add(more))?;
        if prompt.is_empty() { Err(EngineError::BadRequest("the prompt is empty".into())) } else { Ok(()) }
    }

    /// Keeps what is cached of `prompt`, but for its last token, whose state is what gets read.
    fn begin(&mut self, prompt: &[u32]) -> PromptRows {
        self.roll_back(self.shared(&prompt[..prompt.len() - 1]));
        PromptRows::new(self.origin.clone(), prompt, self.tokens.len())
    }
}

fn finite(states: States) -> Result<States> {
    let is_finite =
        states.hidden.iter().flatten().chain(&states.logits).fold(true, |all, value| all & value.is_finite());
    if is_finite { Ok(states) } else { Err(EngineError::NotFinite) }
}

/// One of `count` equal parts.
fn nth_share(all: &[f32], index: usize, count: usize) -> Vec<f32> {
    all[index * all.len() / count..(index + 1) * all.len() / count].into()
}

fn branch_tokens(trie: &Trie) -> usize {
    trie.branches().iter().map(Vec::len).sum()
}

fn longest_branch(trie: &Trie) -> usize {
    trie.branches().iter().map(Vec::len).max().unwrap_or(0)
}
