//! The two forms of a chat request and its reply: Ollama's and OpenAI's.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

/// The most alternatives that Ollama, vLLM and OpenAI list for a token, and the most that Azure does.
const ALTERNATIVES: [usize; 2] = [20, 5];
/// The tokens that a model gets for its thought, if it cannot be kept from one.
const THINKING_ROOM: usize = 2048;

/// An API, with the model to ask for.
pub(super) enum Dialect {
    Ollama(String),
    /// A server with one model needs no name.
    OpenAi(Option<String>),
}

/// A way in which a server departs from the usual request. It is learned from the server's replies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Quirk {
    NoTemplateArguments,
    CompletionTokens,
    FixedTemperature,
    FewAlternatives,
    NoProbabilities,
    NoSystemRole,
    Thinks,
}

impl Quirk {
    /// Those that would explain a complaint, which is in lower case, the likeliest first.
    pub(super) fn named_in(complaint: &str) -> impl Iterator<Item = Self> {
        let signs = [
            ("chat_template_kwargs", Self::NoTemplateArguments),
            ("output limit was reached", Self::Thinks),
            ("max_tokens", Self::CompletionTokens),
            ("temperature", Self::FixedTemperature),
            ("top_logprobs", Self::FewAlternatives),
            ("greater than max allowed", Self::FewAlternatives),
            ("logprobs", Self::NoProbabilities),
            ("system role", Self::NoSystemRole),
            ("support 'system'", Self::NoSystemRole),
        ];
        signs.into_iter().filter(|(sign, _)| complaint.contains(sign)).map(|(_, quirk)| quirk)
    }
}

/// What a model wrote.
#[derive(Default)]
pub(super) struct Completion {
    /// Without any thought.
    pub text: String,
    /// Those of `text`. Empty if the server gave no probabilities.
    pub tokens: Vec<TokenLogprob>,
    /// The start of a thought that no text followed. A server may hide its words.
    pub unfinished_thought: Option<String>,
    /// The server's name for the model.
    pub model: Option<String>,
}

/// A token with its log-probability. One that was written also has the likeliest in its place.
#[derive(Deserialize)]
pub(super) struct TokenLogprob {
    pub token: String,
    /// Minus infinity comes as null.
    logprob: Option<f64>,
    #[serde(default)]
    pub top_logprobs: Option<Vec<TokenLogprob>>,
}

impl TokenLogprob {
    pub(super) fn probability(&self) -> f64 {
        self.logprob.map_or(0.0, |log| log.min(0.0).exp())
    }
}

impl Dialect {
    /// The path and body that ask for a greedy reply to `messages`.
    pub(super) fn request(
        &self,
        messages: &[Value],
        max_tokens: usize,
        weighed: bool,
        quirks: &BTreeSet<Quirk>,
    ) -> (&'static str, Value) {
        let has = |quirk| quirks.contains(&quirk);
        let max_tokens = max_tokens + if has(Quirk::Thinks) { THINKING_ROOM } else { 0 };
        let (path, mut body) = match self {
            // Left to itself, Ollama cuts a long prompt short, and penalises the names that it lists. Nothing here may
            // be a setting of its runner, such as `shift` or `num_ctx`: it would load a shared model again.
            Self::Ollama(model) => (
                "/api/chat",
                json!({
                    "model": model, "think": false, "truncate": false,
                    "options": {"temperature": 0, "num_predict": max_tokens, "repeat_penalty": 1},
                }),
            ),
            Self::OpenAi(model) => {
                let limit = if has(Quirk::CompletionTokens) { "max_completion_tokens" } else { "max_tokens" };
                let mut body = json!({limit: max_tokens});
                if !has(Quirk::FixedTemperature) {
                    body["temperature"] = 0.into();
                }
                if !has(Quirk::NoTemplateArguments) {
                    body["chat_template_kwargs"] = json!({"enable_thinking": false});
                }
                if let Some(model) = model {
                    body["model"] = model.as_str().into();
                }
                ("/chat/completions", body)
            }
        };
        (body["messages"], body["stream"]) = (messages.into(), false.into());
        if let ([first, second, rest @ ..], true) = (messages, has(Quirk::NoSystemRole)) {
            let words = [first, second].map(|turn| turn["content"].as_str().unwrap_or_default()).join("\n\n");
            body["messages"] = [&[json!({"role": "user", "content": words})], rest].concat().into();
        }
        if weighed && !has(Quirk::NoProbabilities) {
            body["logprobs"] = true.into();
            body["top_logprobs"] = ALTERNATIVES[usize::from(has(Quirk::FewAlternatives))].into();
        }
        (path, body)
    }

    /// Reads a reply, unless it holds no message.
    pub(super) fn completion(&self, reply: &Value) -> Option<Completion> {
        let (message, tokens) = match self {
            Self::Ollama(_) => (&reply["message"], &reply["logprobs"]),
            Self::OpenAi(_) => (&reply["choices"][0]["message"], &reply["choices"][0]["logprobs"]["content"]),
        };
        let field = |name| message[name].as_str().filter(|text| !text.trim().is_empty());
        let mut thought = ["thinking", "reasoning_content", "reasoning"].into_iter().find_map(field);
        let mut text = field("content").unwrap_or_default();
        if let Some((inline, rest)) = text.split_once("</think>") {
            (thought, text) = (Some(inline), rest);
        } else if let Some(inline) = text.trim_start().strip_prefix("<think>") {
            (thought, text) = (Some(inline), "");
        }
        let is_hidden = reply["usage"]["completion_tokens_details"]["reasoning_tokens"].as_u64() > Some(0);
        let thought = thought.or(is_hidden.then_some(""));
        if thought.is_none() {
            message.get("content")?;
        }
        let mut tokens = Vec::deserialize(tokens).unwrap_or_default();
        if thought.is_some() {
            tokens = spelling_last(tokens, text.trim());
        }
        Some(Completion {
            unfinished_thought: thought.filter(|_| text.trim().is_empty()).map(|thought| thought.trim().into()),
            text: text.into(),
            tokens,
            model: reply["model"].as_str().map(String::from),
        })
    }

    /// The path that lists the server's models.
    pub(super) fn listing(&self) -> &'static str {
        match self {
            Self::Ollama(_) => "/api/tags",
            Self::OpenAi(_) => "/models",
        }
    }

    /// Whether only a reply can tell which of the listed models answers.
    pub(super) fn is_ambiguous(&self, listing: &Value) -> bool {
        matches!(self, Self::OpenAi(None)) && listing["data"].as_array().is_some_and(|all| all.len() > 1)
    }

    /// What tells this model from another under the same name, as far as its own entry in the listing shows.
    pub(super) fn identity(&self, listing: &Value, replier: Option<String>) -> String {
        let entries = |field| listing[field].as_array().map_or(&[][..], Vec::as_slice);
        match self {
            Self::Ollama(model) => {
                let is_it = |name: &str| {
                    [name, name.trim_end_matches(":latest")].iter().any(|own| own.eq_ignore_ascii_case(model))
                };
                let entry = entries("models").iter().find(|entry| entry["name"].as_str().is_some_and(is_it));
                json!([model, entry.map(|entry| &entry["digest"])])
            }
            Self::OpenAi(model) => {
                let name = model.clone().or(replier);
                let entry = match entries("data") {
                    [only] => Some(only),
                    all => all.iter().find(|entry| entry["id"].as_str() == name.as_deref()),
                };
                let facts = entry.map(|entry| {
                    // A llama-server with several models gives their `status`, and knows `meta` only of the loaded ones.
                    let meta = if entry["status"].is_null() { &entry["meta"] } else { &Value::Null };
                    [&entry["id"], &entry["root"], &meta["n_params"], &meta["size"]]
                });
                json!([model, facts.map_or(json!(name), |facts| json!(facts))])
            }
        }
        .to_string()
    }
}

/// The last tokens, from where they last spell `text`. Some servers list a thought's tokens before those.
fn spelling_last(mut tokens: Vec<TokenLogprob>, text: &str) -> Vec<TokenLogprob> {
    let all: String = tokens.iter().map(|token| token.token.as_str()).collect();
    let Some(start) = all.rfind(text).filter(|_| !text.is_empty()) else { return Vec::new() };
    let mut end = 0;
    tokens.retain(|token| {
        end += token.token.len();
        end > start
    });
    tokens
}
