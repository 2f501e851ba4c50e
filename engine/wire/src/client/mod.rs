//! The client behind `unix:PATH`.
//!
//! Our own server is sent whole questions, and answers as the built-in engine does. Any other gets plain probes.

mod link;
mod plain;

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Duration;

use self::link::Link;
use self::plain::PlainQuestion;
use super::call::{Call, Return, SLOTS};
use super::{Request, Response, Token};
use afsmc_engine::Answer;
use afsmc_engine::{EngineError, Result};
use afsmc_engine::{LoadOptions, Progress};
use afsmc_engine::{Question, Reply, Value};
use afsmc_engine::{Sampling, Stop};

/// A server at a Unix socket. If it goes away, the next question tries it again.
pub struct Peer {
    path: PathBuf,
    timeout: Duration,
    link: RefCell<Option<Link>>,
    /// How many questions have been prepared.
    questions: Cell<usize>,
    /// The server holds a conversation, which a new connection would not have.
    is_conversing: Cell<bool>,
}

/// A [`Question`] that a [`Peer`] has prepared.
pub struct PeerQuestion {
    number: usize,
    question: Question,
}

impl Peer {
    /// Connects to the server of `unix:PATH`, or gives `None` for any other spec.
    pub fn open(spec: &str, options: &LoadOptions) -> Result<Option<Self>> {
        let Some(path) = spec.strip_prefix("unix:").map(PathBuf::from) else { return Ok(None) };
        let (link, questions, is_conversing) = Default::default();
        let peer = Self { path, timeout: options.server.timeout, link, questions, is_conversing };
        peer.with_link(|_| Ok(()))?;
        Ok(Some(peer))
    }

    /// Lets the server prepare a question, and fit it to its examples if it can.
    pub fn prepare(&self, question: Question, mut progress: impl FnMut(Progress)) -> Result<PeerQuestion> {
        let question = PeerQuestion { number: self.questions.replace(self.questions.get() + 1), question };
        self.with_link(|link| match link.takes_calls {
            true => question.place(link, &mut progress).map(drop),
            false => PlainQuestion::new(&question.question).map(drop),
        })?;
        Ok(question)
    }

    /// Asks a prepared question about `args`, by itself or on top of the conversation.
    pub fn ask(&self, question: &PeerQuestion, args: &[String], seed: u64, in_conversation: bool) -> Result<Answer> {
        self.with_link(|link| {
            if !link.takes_calls {
                return PlainQuestion::new(&question.question)?.ask(link, args);
            }
            let (slot, in_conversation) =
                (question.place(link, &mut |_| {})?, in_conversation && self.is_conversing.get());
            match link.call(&Call::Ask { slot, args: args.into(), seed, in_conversation }, &mut |_| {})? {
                Return::Answer(answer) if fits(&answer, &question.question.reply) => Ok(answer),
                _ => Err(link.failed("its answer does not fit the question")),
            }
        })
    }

    /// Sets up the conversation, which only our own server can hold for a machine.
    pub fn begin(&self, sampling: Sampling, seed: u64, system: Option<String>) -> Result<()> {
        self.with_link(|link| match link.takes_calls {
            true => link.call(&Call::Begin { sampling, seed, system }, &mut |_| {}),
            false => Err(EngineError::BadRequest("only `afsmc serve` can hold a machine's conversation".into())),
        })?;
        self.is_conversing.set(true);
        Ok(())
    }

    /// Sends an input or a resume. `hear` gets each token, and nothing for other signs of life. It may abort.
    pub fn converse(&self, turn: &Request, hear: &mut dyn FnMut(Option<&Token>) -> ControlFlow<()>) -> Result<Stop> {
        self.with_link(|link| {
            let (id, mut is_aborted) = (link.send(turn)?, false);
            loop {
                let token = match link.reply_to(id)? {
                    Response::TurnComplete { stop, .. } => return Ok(if is_aborted { Stop::Aborted } else { stop }),
                    Response::Token(token) => Some(token),
                    _ => None,
                };
                if !is_aborted && hear(token.as_ref()).is_break() {
                    is_aborted = true;
                    link.send(&Request::Abort)?;
                }
            }
        })
    }

    /// After a failure of the connection, a late reply could follow, so it is not used again.
    fn with_link<T>(&self, work: impl FnOnce(&mut Link) -> Result<T>) -> Result<T> {
        let lost = |cause: &dyn std::fmt::Display| EngineError::ConversationLost(cause.to_string());
        let mut link = match self.link.take() {
            Some(link) => link,
            None if self.is_conversing.get() => return Err(lost(&"the connection has ended")),
            None => Link::connect(&self.path, self.timeout)?,
        };
        match work(&mut link) {
            Err(failure @ EngineError::ServerFailed { .. }) => {
                Err(if self.is_conversing.get() { lost(&failure) } else { failure })
            }
            outcome => {
                self.link.replace(Some(link));
                outcome
            }
        }
    }
}

impl PeerQuestion {
    /// The server's slot that holds this question. It is prepared there, unless it is already.
    fn place(&self, link: &mut Link, progress: &mut dyn FnMut(Progress)) -> Result<usize> {
        let slot = self.number % SLOTS;
        if link.slots[slot] != Some(self.number) {
            link.slots[slot] = None;
            link.call(&Call::Prepare { slot, question: self.question.clone() }, progress)?;
            link.slots[slot] = Some(self.number);
        }
        Ok(slot)
    }
}

fn fits(answer: &Answer, reply: &Reply) -> bool {
    match (answer, reply) {
        (Answer::Choice { index, probabilities, .. }, Reply::Choices(choices)) => {
            *index < choices.len() && probabilities.len() == choices.len()
        }
        (Answer::Value { value: Some(Value::Labels(found)), .. }, Reply::Labels(all)) => {
            found.iter().all(|&label| label < all.len())
        }
        (Answer::Text(_), Reply::Text { .. })
        | (Answer::Value { value: None | Some(Value::Int(_)), .. }, Reply::Int(..))
        | (Answer::Value { value: None | Some(Value::Float(_)), .. }, Reply::Float(..))
        | (Answer::Value { value: None | Some(Value::Span(_)), .. }, Reply::Span) => true,
        _ => false,
    }
}
