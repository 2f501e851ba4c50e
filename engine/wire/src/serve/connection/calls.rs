//! Carries out the calls that we add to the protocol.

use super::Connection;
use crate::Response;
use crate::call::{Call, Return, SLOTS};
use crate::serve::check_length;
use crate::serve::outbox::Outbox;
use afsmc_engine::Progress;
use afsmc_engine::{Asked, Question, Reply, Served};
use afsmc_engine::{EngineError, Result};

/// A fit keeps some states of every example in memory.
const MOST_EXAMPLES: usize = 100_000;

impl Connection<'_> {
    /// Every call gets a return.
    pub(super) fn take_call(&mut self, json: &str, out: &mut Outbox) {
        let call = serde_json::from_str(json).map_err(|flaw| EngineError::BadRequest(format!("a bad call: {flaw}")));
        let outcome = call.and_then(|call| self.carry_out(call, out));
        let outcome = outcome.unwrap_or_else(|failure| Return::Failed(failure.to_string()));
        out.send(&Response::Return(serde_json::json!(outcome).to_string()));
    }

    fn carry_out(&mut self, call: Call, out: &mut Outbox) -> Result<Return> {
        let engine = &self.service.engine;
        match call {
            Call::Hello => {}
            Call::Begin { sampling, seed, system } => {
                sampling.check()?;
                check_length(&system)?;
                let conversation = self.conversation()?;
                system.map_or(Ok(()), |system| conversation.set_system(&system))?;
                conversation.sampling = sampling;
                conversation.set_seed(seed);
                self.is_strict = true;
            }
            Call::Prepare { slot, question } => {
                self.questions.remove(&slot);
                check_size(slot, &question)?;
                // Any report shows the client that the server is still at work.
                let prepared = engine.prepare(&question, &mut |_, progress| match progress {
                    Progress::Fitting { done, total } => out.encoding(done as usize, total as usize),
                    _ => out.encoding(0, 0),
                })?;
                self.questions.insert(slot, prepared);
            }
            Call::Ask { slot, args, seed, in_conversation } => {
                check_length(&args)?;
                let unknown = || EngineError::BadRequest(format!("slot {slot} holds no question"));
                let question = self.questions.remove(&slot).ok_or_else(unknown)?;
                let conversation = in_conversation.then(|| self.conversation()).transpose();
                let reply =
                    conversation.and_then(|within| engine.ask(Asked { probe: &question, args: &args, seed }, within));
                self.questions.insert(slot, question);
                return match reply? {
                    Served::Answer { answer, .. } => Ok(Return::Answer(answer)),
                    _ => Err(EngineError::BadRequest("the model named no choice".into())),
                };
            }
        }
        Ok(Return::Done)
    }
}

fn check_size(slot: usize, question: &Question) -> Result<()> {
    if slot >= SLOTS || question.examples.len() > MOST_EXAMPLES {
        let limits = format!("a connection has {SLOTS} slots, for questions of at most {MOST_EXAMPLES} examples");
        return Err(EngineError::BadRequest(limits));
    }
    let choices =
        if let Reply::Choices(choices) | Reply::Labels(choices) = &question.reply { &choices[..] } else { &[] };
    let words = choices.iter().flat_map(|choice| [&choice.name, &choice.meaning]);
    check_length(words.chain(&question.params).chain([&question.ask]))?;
    question.examples.iter().try_for_each(|example| check_length(&example.args))
}
