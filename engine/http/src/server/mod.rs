//! Probes on another engine, over HTTP: Ollama, or a server with OpenAI's chat API.
//!
//! A server shows no hidden states. Examples go into the prompt instead, and its replies to other
//! examples calibrate its probabilities.

mod chat;
mod dialect;
mod endpoint;
mod logprobs;

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use self::chat::{ChatClient, ChatRequest};
use self::dialect::{Completion, Dialect};
use self::endpoint::{Endpoint, Patience, Rejection, key_for, ollama_base, openai_base};
use self::logprobs::{ChoiceMass, ChoiceNames};
use afsmc_engine_base::Progress;
use afsmc_engine_base::cache::{CacheEntry, FITS, REPLIES};
use afsmc_engine_base::files::variable;
use afsmc_engine_base::{EngineError, Result};
use afsmc_probes::{Answer, FewShotPrompt, Question, Reading, Reply, ScoreCalibration, Task, round_robin};

/// Changes whenever the way from a reply to its probabilities does.
const AGGREGATION_FORMAT: u32 = 2;
/// The most examples that the server is asked about, to calibrate it.
const MOST_CALIBRATING: usize = 64;
/// Less probability than this counts as this much.
const LEAST_PROBABILITY: f64 = 1e-7;
/// A model whose first so many replies to the examples name no choice is given up.
const MOST_STRAYS: usize = 8;
/// So is one that ends so many replies in a row inside a thought.
const MOST_UNFINISHED: usize = 3;
/// Tokens for quotes or stars before a name, and for the end after it.
const SPARE_TOKENS: usize = 3;
/// How much of a reply that names no choice is kept, in characters.
const LONGEST_STRAY: usize = 80;

/// A model that a server runs.
pub struct Server {
    client: ChatClient,
    cache: PathBuf,
    /// How many of the latest replies ended inside a thought.
    unfinished: AtomicUsize,
}

/// How servers are reached.
#[derive(Clone)]
pub struct ServerOptions {
    /// Ollama's address, in any form that `OLLAMA_HOST` takes. Empty for the local one.
    pub ollama_host: String,
    /// A bearer token for `openai:` servers.
    pub key: Option<String>,
    /// A bearer token that only `https://api.openai.com` gets, and only without `key`.
    pub openai_key: Option<String>,
    /// How long one request may take.
    pub timeout: Duration,
}

impl Default for ServerOptions {
    /// Reads `OLLAMA_HOST`, `AFSMC_API_KEY` and `OPENAI_API_KEY`. Waits a minute.
    fn default() -> Self {
        Self {
            ollama_host: variable("OLLAMA_HOST").unwrap_or_default(),
            key: variable("AFSMC_API_KEY"),
            openai_key: variable("OPENAI_API_KEY"),
            timeout: Duration::from_secs(60),
        }
    }
}

/// A [`Question`], ready for the server that prepared it.
pub struct ServerQuestion {
    prompt: FewShotPrompt,
    /// Its messages for a harmless text.
    control: Vec<Value>,
    max_tokens: usize,
    task: Task,
    names: ChoiceNames,
    calibration: Option<ScoreCalibration>,
}

/// A server's reply to a question.
#[derive(Clone, Debug, PartialEq)]
pub enum Served {
    /// An answer. A choice's confidence is the least that the listed tokens allow.
    Answer {
        /// The answer.
        answer: Answer,
        /// The most confidence that they allow.
        ceiling: f64,
    },
    /// A choice, by its place as given, from a reply without probabilities.
    Unweighed(usize),
    /// The start of a reply that names no choice, or word that the model only thought.
    Stray(String),
}

impl Server {
    /// The server for `ollama:NAME` or `openai:URL[#MODEL]`, or `None` for any other spec. Nothing is sent yet.
    ///
    /// Its calibrations are kept in `cache`.
    pub fn open(spec: &str, settings: &ServerOptions, cache: PathBuf) -> Result<Option<Self>> {
        let (endpoint, dialect) = match spec.split_once(':') {
            Some(("ollama", "")) => return Err(EngineError::BadServer("`ollama:` names no model".into())),
            Some(("ollama", model)) => {
                let loader = json!({"model": model, "messages": [], "stream": false});
                let address = (ollama_base(&settings.ollama_host), "");
                (Endpoint::new(address, None, Some(loader), settings)?, Dialect::Ollama(model.into()))
            }
            Some(("openai", rest)) => {
                let (url, model) = rest.split_once('#').map_or((rest, None), |(url, model)| (url, Some(model.into())));
                let (url, query) = url.split_at(url.find('?').unwrap_or(url.len()));
                (
                    Endpoint::new((openai_base(url), query), key_for(url, settings), None, settings)?,
                    Dialect::OpenAi(model),
                )
            }
            _ => return Ok(None),
        };
        let client = ChatClient::new(endpoint, dialect);
        Ok(Some(Self { client, cache, unfinished: AtomicUsize::new(0) }))
    }

    /// Words the question. If it has examples, calibrates the server on them, or finds that in the cache.
    pub fn prepare(&self, question: &Question, mut progress: impl FnMut(Progress)) -> Result<ServerQuestion> {
        let task = Task::new(question)?;
        let mut names: Vec<String> = task.choices.iter().map(|choice| choice.name.clone()).collect();
        if task.classes() > names.len() {
            let mut spellings = ["none".into()].into_iter().chain((1..).map(|number| format!("other{number}")));
            names.extend(spellings.find(|spelling| !names.iter().any(|name| name.eq_ignore_ascii_case(spelling))));
        }
        // Without examples the meanings show the form of an answer, which a small model needs.
        let shown = match task.examples.is_empty() {
            true => task.meanings.iter().cloned().enumerate().collect(),
            false => round_robin(&task.examples),
        };
        let prompt = FewShotPrompt::new(question, &task.choices, &names, &shown);
        let mut prepared = ServerQuestion {
            control: prompt.messages(&vec!["hello".into(); question.params.len()], None),
            prompt,
            max_tokens: match question.reply {
                Reply::Text { max_tokens } => max_tokens,
                _ => names.iter().map(String::len).max().unwrap_or(0) + SPARE_TOKENS,
            },
            task,
            names: ChoiceNames::new(&names),
            calibration: None,
        };
        if !prepared.task.examples.is_empty() {
            let wording = Value::from(prepared.prompt.messages(&question.params, None)).to_string();
            let key = (
                &self.client.endpoint.base,
                self.identity(&prepared, &mut progress)?,
                wording,
                &prepared.task.examples,
            );
            let [fit, replies] =
                [FITS, REPLIES].map(|kind| CacheEntry::new(&self.cache, kind, &(AGGREGATION_FORMAT, &key)));
            prepared.calibration = fit.read();
            if prepared.calibration.is_none() {
                let _lock = fit.lock()?;
                // Another process may have made it while this one waited.
                prepared.calibration = match fit.read() {
                    Some(calibration) => Some(calibration),
                    None => self.calibrate(&prepared, &replies, &mut progress)?,
                };
                prepared.calibration.iter().try_for_each(|calibration| fit.write(calibration))?;
                replies.remove();
            }
        }
        Ok(prepared)
    }

    fn identity(&self, question: &ServerQuestion, progress: &mut dyn FnMut(Progress)) -> Result<String> {
        let (ChatClient { endpoint, dialect, .. }, patience) = (&self.client, &mut Patience::Long(progress));
        let listing = endpoint.request(dialect.listing(), None, patience).ok().and_then(Result::ok).unwrap_or_default();
        let replier = match dialect.is_ambiguous(&listing) {
            true => self.complete(question, question.control.clone(), patience)?.ok().and_then(|reply| reply.model),
            false => None,
        };
        Ok(dialect.identity(&listing, replier))
    }

    /// Gives nothing if the server has no probabilities to calibrate. Its replies so far are kept in `saved`.
    fn calibrate(
        &self,
        question: &ServerQuestion,
        saved: &CacheEntry,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Option<ScoreCalibration>> {
        // Those that the prompt does not show come first: they keep the server's own cache warm.
        let mut asked = round_robin(&question.task.examples);
        asked.sort_by_key(|(_, args)| question.prompt.shows(args));
        asked.truncate(MOST_CALIBRATING);
        // A reply that names no choice would be `invalid` in a run, and so says nothing of confidence.
        let mut replies: Vec<Option<(usize, Vec<f32>)>> = saved.read().unwrap_or_default();
        while let Some(&(class, ref args)) = asked.get(replies.len()) {
            let reply =
                self.complete(question, question.prompt.messages(args, Some(args)), &mut Patience::Long(progress))?;
            let named = reply.as_ref().ok().filter(|reply| question.names.named(&reply.text).is_some());
            if named.is_some_and(|reply| reply.tokens.is_empty()) {
                return Ok(None);
            }
            replies.push(named.map(|reply| {
                let ChoiceMass { certain, shared, .. } = question.names.aggregate(&reply.tokens);
                (class, logarithms(certain.iter().zip(shared).map(|(a, b)| a + b).collect()))
            }));
            if replies.iter().any(Option::is_some) {
                saved.write(&replies)?;
            } else if replies.len() == asked.len().min(MOST_STRAYS) {
                let reply = reply.map_err(Rejection::for_good)?;
                return Err(self.never_answers(match &reply.unfinished_thought {
                    Some(thought) => only_thinks(thought),
                    None => {
                        format!("names no choice for any example, and may be thinking aloud: {:?}", start(&reply.text))
                    }
                }));
            }
            progress(Progress::Fitting { done: replies.len() as u64, total: asked.len() as u64 });
        }
        Ok(Some(ScoreCalibration::fit(&question.task, &Vec::from_iter(replies.into_iter().flatten()))))
    }

    /// Asks a prepared question about `args`. `seed` matters only to a question that samples.
    pub fn ask(&self, question: &ServerQuestion, args: &[String], seed: u64) -> Result<Served> {
        let reply = self.complete(question, question.prompt.messages(args, None), &mut Patience::Brief)?;
        let reply = reply.map_err(Rejection::of_question)?;
        if let Some(thought) = &reply.unfinished_thought {
            return Ok(Served::Stray(format!("the model {}", only_thinks(thought))));
        }
        if question.task.order.is_empty() {
            return Ok(Served::Answer { answer: Answer::Text(reply.text.trim().into()), ceiling: 0.0 });
        }
        // Only the text shows whether a token such as `I` was the start of a name.
        let Some(class) = question.names.named(&reply.text) else { return Ok(Served::Stray(start(&reply.text))) };
        let masses = question.names.aggregate(&reply.tokens);
        if masses.certain[class] > 0.0 {
            return question.weigh(&masses, args, seed);
        }
        Ok(question
            .task
            .order
            .get(class)
            .map_or_else(|| Served::Stray(start(&reply.text)), |&index| Served::Unweighed(index)))
    }

    fn complete(
        &self,
        question: &ServerQuestion,
        messages: Vec<Value>,
        patience: &mut Patience,
    ) -> Result<Result<Completion, Rejection>> {
        let (control, max_tokens, weighed) = (&question.control, question.max_tokens, !question.task.order.is_empty());
        let reply = self.client.complete(&ChatRequest { messages, control, max_tokens, weighed }, patience)?;
        match reply.as_ref().ok().and_then(|reply| reply.unfinished_thought.as_ref()) {
            Some(thought) if self.unfinished.fetch_add(1, Ordering::Relaxed) + 1 >= MOST_UNFINISHED => {
                return Err(self.never_answers(only_thinks(thought)));
            }
            Some(_) => {}
            None => self.unfinished.store(0, Ordering::Relaxed),
        }
        Ok(reply)
    }

    fn never_answers(&self, flaw: String) -> EngineError {
        EngineError::NeverAnswers { url: self.client.endpoint.base.clone(), flaw }
    }
}

fn start(text: &str) -> String {
    text.trim().chars().take(LONGEST_STRAY).collect()
}

fn only_thinks(thought: &str) -> String {
    let words = if thought.is_empty() { String::new() } else { format!(": {:?}", start(thought)) };
    format!("only thinks, and gives no answer{words}")
}

impl ServerQuestion {
    fn weigh(&self, masses: &ChoiceMass, args: &[String], seed: u64) -> Result<Served> {
        let classes = 0..masses.certain.len();
        // Each class's score, where it also gets `extra`.
        let scores = |extra: &dyn Fn(usize) -> f64| {
            let logs = logarithms(classes.clone().map(|class| masses.certain[class] + extra(class)).collect());
            match &self.calibration {
                Some(calibration) => calibration.apply(&logs),
                None => logs.into_iter().map(f64::from).collect(),
            }
        };
        let best = |scores: Vec<f64>| classes.clone().rev().max_by(|&a, &b| scores[a].total_cmp(&scores[b]));
        let leader = best(scores(&|_| 0.0));
        let to_others = |share: &[f64]| scores(&|class| if Some(class) == leader { 0.0 } else { share[class] });
        if best(to_others(&masses.possible)) != leader {
            return Err(EngineError::BadRequest("the server lists too few tokens to tell which choice won".into()));
        }
        let answer = |scores: Vec<f64>| self.task.answer(&scores, seed);
        let is_unlike = self.calibration.as_ref().is_some_and(|calibration| calibration.is_unlike(args));
        let reading = if self.calibration.is_some() { Reading::Calibrated } else { Reading::Server };
        let ceiling = match answer(scores(&|class| if Some(class) == leader { masses.possible[class] } else { 0.0 })) {
            Answer::Choice { confidence, .. } => confidence,
            _ => 0.0,
        };
        // What the leader may have had a part of goes to its rivals as well.
        let rivals = classes.clone().filter(|&class| Some(class) != leader && masses.shared[class] > 0.0).count();
        let forfeit = leader.map_or(0.0, |leader| masses.shared[leader]) / rivals.max(1) as f64;
        let worst: Vec<f64> =
            masses.shared.iter().map(|&share| if share > 0.0 { share + forfeit } else { 0.0 }).collect();
        Ok(Served::Answer { answer: answer(to_others(&worst)).read_by(reading, is_unlike), ceiling })
    }
}

/// The logarithms of the shares that `masses` have of their sum.
fn logarithms(masses: Vec<f64>) -> Vec<f32> {
    let total = masses.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    masses.iter().map(|mass| (mass / total).max(LEAST_PROBABILITY).ln() as f32).collect()
}
