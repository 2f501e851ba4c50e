//! The two forms of a chat request and its reply: Ollama's and OpenAI's.

use serde::Deserialize;
use serde_json::{Value, json};

/// The most alternatives that Ollama and vLLM list for a token.
const ALTERNATIVES: usize = 20;

/// An API, with the model to ask for.
pub(super) enum Dialect {
    Ollama(String),
    /// A server with one model needs no name.
    OpenAi(Option<String>),
}

/// What a model wrote.
pub(super) struct Completion {
    pub text: String,
    /// Empty if the server gave no probabilities.
    pub tokens: Vec<Token>,
}

/// A token with its log-probability. One that was written also has the likeliest in its place.
#[derive(Deserialize)]
pub(super) struct Token {
    pub token: String,
    /// Minus infinity comes as null.
    logprob: Option<f64>,
    #[serde(default)]
    pub top_logprobs: Option<Vec<Token>>,
}

impl Token {
    pub(super) fn probability(&self) -> f64 {
        self.logprob.map_or(0.0, |log| log.min(0.0).exp())
    }
}

impl Dialect {
    /// The path and body that ask for a greedy reply to `messages`.
    pub(super) fn request(&self, messages: &[Value], max_tokens: usize, weighed: bool) -> (&'static str, Value) {
        let (path, mut body) = match self {
            // Left to itself, Ollama cuts a long prompt short, and penalises the names that it lists.
            Self::Ollama(model) => (
                "/api/chat",
                json!({
                    "model": model, "think": false, "truncate": false, "shift": false,
                    "options": {"temperature": 0, "num_predict": max_tokens, "repeat_penalty": 1},
                }),
            ),
            Self::OpenAi(model) => {
                let thinking = json!({"enable_thinking": false});
                let mut body = json!({"temperature": 0, "max_tokens": max_tokens, "chat_template_kwargs": thinking});
                if let Some(model) = model {
                    body["model"] = model.as_str().into();
                }
                ("/chat/completions", body)
            }
        };
        (body["messages"], body["stream"]) = (messages.into(), false.into());
        if weighed {
            (body["logprobs"], body["top_logprobs"]) = (true.into(), ALTERNATIVES.into());
        }
        (path, body)
    }

    /// Reads a reply, unless it holds no message.
    pub(super) fn completion(&self, reply: &Value) -> Option<Completion> {
        let (message, tokens) = match self {
            Self::Ollama(_) => (&reply["message"], &reply["logprobs"]),
            Self::OpenAi(_) => (&reply["choices"][0]["message"], &reply["choices"][0]["logprobs"]["content"]),
        };
        let text = message.get("content")?.as_str().unwrap_or_default().into();
        Some(Completion { text, tokens: Vec::deserialize(tokens).unwrap_or_default() })
    }

    /// The path that lists the server's models.
    pub(super) fn listing(&self) -> &'static str {
        match self {
            Self::Ollama(_) => "/api/tags",
            Self::OpenAi(_) => "/models",
        }
    }

    /// What tells this model from another under the same name, as far as the listing shows.
    pub(super) fn identity(&self, listing: &Value) -> String {
        let entries = |field| listing[field].as_array().into_iter().flatten();
        match self {
            Self::Ollama(model) => {
                let is_it = |entry: &&Value| entry["name"] == *model || entry["name"] == format!("{model}:latest");
                json!([model, entries("models").find(is_it).map(|entry| &entry["digest"])])
            }
            Self::OpenAi(model) => {
                let facts = entries("data").map(|entry| [&entry["id"], &entry["root"], &entry["meta"]]);
                json!([model, facts.collect::<Vec<_>>()])
            }
        }
        .to_string()
    }
}
