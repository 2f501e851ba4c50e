//! The options that say how a machine's conversation generates.

use afsmc_engine::{LoadOptions, Sampling};

#[derive(clap::Args)]
#[command(next_help_heading = "Conversation")]
pub(crate) struct TalkOptions {
    /// The system prompt, which never fades [default: the model's own]
    #[arg(long, value_name = "TEXT")]
    system: Option<String>,
    /// How freely tokens are drawn; 0 takes the likeliest
    #[arg(long, value_name = "T", default_value_t = Sampling::default().temperature)]
    temperature: f32,
    /// Draw from this many of the likeliest tokens, 64 at the most
    #[arg(long, value_name = "N", default_value_t = Sampling::default().top_k)]
    top_k: usize,
    /// Draw from the likeliest tokens that hold this share of the probability
    #[arg(long, value_name = "P", default_value_t = Sampling::default().top_p)]
    top_p: f32,
    /// Drop tokens with less than this share of the likeliest one's probability
    #[arg(long, value_name = "P", default_value_t = Sampling::default().min_p)]
    min_p: f32,
    /// Shrink the logits of recent tokens by this factor
    #[arg(long, value_name = "F", default_value_t = Sampling::default().repeat_penalty)]
    repeat_penalty: f32,
    /// Close a thought after about this many tokens
    #[arg(long, value_name = "N", default_value_t = Sampling::default().thinking_budget)]
    thinking_budget: usize,
    /// End a response after this many tokens
    #[arg(long, value_name = "N", default_value_t = Sampling::default().max_tokens)]
    max_tokens: usize,
}

impl TalkOptions {
    pub(crate) fn add_to(&self, options: LoadOptions) -> LoadOptions {
        let Self { ref system, temperature, top_k, top_p, min_p, repeat_penalty, thinking_budget, max_tokens } = *self;
        let sampling = Sampling {
            temperature,
            top_k,
            top_p,
            min_p,
            repeat_penalty,
            thinking_budget,
            max_tokens,
            ..options.sampling
        };
        LoadOptions { sampling, system: system.clone(), ..options }
    }
}
