//! Asking prepared questions, one or many at a time.

use afsmc_engine_base::{EngineError, Result};
use afsmc_http::Served;
use afsmc_inference::Conversation;
use afsmc_probes::{Answer, without_quotes};

use super::{Engine, Judge, Method, PreparedProbe, borrowed};
use crate::embedder::MOST_BYTES;

/// A prepared question with its arguments.
#[derive(Clone, Copy)]
pub struct Asked<'a> {
    /// The question.
    pub probe: &'a PreparedProbe,
    /// One for each of its parameters.
    pub args: &'a [String],
    /// It matters only to a question that samples.
    pub seed: u64,
}

impl Engine {
    /// Asks one question. With a `conversation`, a language model sees all that was said there.
    pub fn ask(&self, asked: Asked, conversation: Option<&mut Conversation>) -> Result<Served> {
        self.ask_together(asked.probe, &[(asked.args, asked.seed)], conversation)?.remove(0)
    }

    /// Asks many. Those of one probe share their passes, and each gets the answer that it would get alone.
    pub fn ask_all(&self, all: &[Asked]) -> Vec<Result<Served>> {
        let mut places: Vec<usize> = (0..all.len()).collect();
        places.sort_by_key(|&place| std::ptr::from_ref(all[place].probe));
        let mut answers = Vec::new();
        for group in places.chunk_by(|&a, &b| std::ptr::eq(all[a].probe, all[b].probe)) {
            let texts: Vec<_> = group.iter().map(|&place| (all[place].args, all[place].seed)).collect();
            // One text's failure must not be the others'.
            let alone = |_| group.iter().map(|&place| self.ask(all[place], None)).collect();
            answers
                .extend(group.iter().zip(self.ask_together(all[group[0]].probe, &texts, None).unwrap_or_else(alone)));
        }
        answers.sort_by_key(|&(place, _)| place);
        answers.into_iter().map(|(_, answer)| answer).collect()
    }

    fn ask_together(
        &self,
        probe: &PreparedProbe,
        texts: &[(&[String], u64)],
        conversation: Option<&mut Conversation>,
    ) -> Result<Vec<Result<Served>>> {
        texts.iter().try_for_each(|(args, _)| check(probe.arity, args))?;
        let encoders = borrowed(&probe.encoders);
        Ok(match &probe.method {
            Method::Value(reply, finder) => {
                let texts: Vec<_> = texts.iter().map(|&(args, _)| args).collect();
                finder.find(reply, &encoders, &texts)?.into_iter().map(served).collect()
            }
            Method::Screened(fitted, judge) => {
                let screenings = fitted.1.screen(&fitted.0, &encoders, texts, judge.is_some())?;
                let Some(judge) = judge else {
                    return Ok(screenings.iter().map(|found| served(found.answer())).collect());
                };
                let requests: Vec<_> =
                    screenings.iter().zip(texts).map(|(found, &(_, seed))| (&found.request[..], seed)).collect();
                let corrected =
                    self.consult(judge, &requests, conversation).into_iter().zip(&screenings).map(|(reply, found)| {
                        match reply? {
                            Served::Answer { answer, ceiling } => {
                                Ok(Served::Answer { answer: found.correct(answer), ceiling })
                            }
                            other => Ok(other),
                        }
                    });
                corrected.collect()
            }
            Method::Direct(judge, true) if probe.arity == 1 => {
                let own: Vec<_> = texts.iter().map(|(args, _)| [without_quotes(&args[0])]).collect();
                self.consult(
                    judge,
                    &own.iter().zip(texts).map(|(args, &(_, seed))| (&args[..], seed)).collect::<Vec<_>>(),
                    conversation,
                )
            }
            Method::Direct(judge, _) => self.consult(judge, texts, conversation),
        })
    }

    fn consult(
        &self,
        judge: &Judge,
        texts: &[(&[String], u64)],
        mut conversation: Option<&mut Conversation>,
    ) -> Vec<Result<Served>> {
        // If a text fails, each is asked alone below.
        if let (Judge::Local(local), None, [_, _, ..]) = (judge, &conversation, texts)
            && let Ok(answers) = local.0.ask_all(&local.1, texts)
        {
            return answers.into_iter().map(served).collect();
        }
        let ask = |&(args, seed): &(&[String], u64)| match (judge, &self.server, &mut conversation) {
            (Judge::Local(local), _, Some(conversation)) => {
                served(local.0.ask_in(conversation, &local.1, args, seed)?)
            }
            (Judge::Local(local), _, None) => served(local.0.ask(&local.1, args, seed)?),
            (Judge::Remote(question), Some(server), _) => server.ask(question, args, seed),
            (Judge::Remote(_), None, _) => Err(EngineError::BadRequest("another engine prepared this question".into())),
        };
        texts.iter().map(ask).collect()
    }
}

fn served(answer: Answer) -> Result<Served> {
    Ok(Served::Answer { answer, ceiling: 0.0 })
}

fn check(arity: usize, args: &[String]) -> Result<()> {
    let (given, bytes) = (args.len(), args.iter().map(String::len).sum::<usize>());
    if given != arity {
        return Err(EngineError::BadRequest(format!("the question takes {arity} arguments, and got {given}")));
    }
    if bytes > MOST_BYTES {
        return Err(EngineError::BadRequest(format!(
            "the text has {bytes} bytes, and the limit is {} MiB",
            MOST_BYTES >> 20
        )));
    }
    Ok(())
}
