//! One client's requests, each with the replies that Channel's client expects.

mod calls;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::time::Instant;

use super::inbox::Inbox;
use super::outbox::Outbox;
use super::{Ending, Service, check_length};
use crate::request::{PROBE, RESUME, SET_SYSTEM, STREAM_INPUT};
use crate::{Activity, FrameError, GenerationConfig, NO_WINNER, Probe, ProbeResult, Request, Response, Status, Token};
use afsmc_engine::Answer;
use afsmc_engine::PreparedProbe;
use afsmc_engine::{Conversation, Sampling, Stop};
use afsmc_engine::{EngineError, Result};

/// A generating STATUS follows so many tokens.
const TOKENS_PER_STATUS: u32 = 8;
/// The most tokens that a probe writes. It cannot be aborted.
const MOST_PROBE_TOKENS: u16 = 256;

pub(super) struct Connection<'a> {
    pub service: &'a Service,
    pub questions: BTreeMap<usize, PreparedProbe>,
    /// Refuses an input whose start would have faded before the reply.
    pub is_strict: bool,
    /// Begun when it is first needed.
    conversation: Option<Conversation>,
}

impl<'a> Connection<'a> {
    pub(super) fn new(service: &'a Service) -> Self {
        Self { service, questions: BTreeMap::new(), is_strict: false, conversation: None }
    }

    pub(super) fn run(mut self, inbox: &Inbox, out: &mut Outbox) -> Ending {
        out.idle();
        loop {
            if let Some(failure) = out.failure.take() {
                return Ending::Unheard(failure);
            }
            let frame = match inbox.take() {
                Ok(Some(frame)) => frame,
                Ok(None) => return Ending::Closed,
                Err(flaw) => return self.hang_up(flaw, out),
            };
            tracing::trace!(frame.id, frame.opcode, "a request");
            out.id = frame.id;
            let served = match Request::decode(&frame) {
                Ok(Request::Shutdown) => return Ending::Shutdown,
                Ok(request) => self.serve(request, inbox, out),
                Err(flaw) => Err(EngineError::BadRequest(format!("opcode {:#04x}: {flaw}", frame.opcode))),
            };
            if let Err(failure) = served {
                out.complain(failure);
                self.conclude_failed(frame.opcode, out);
            }
        }
    }

    fn hang_up(mut self, flaw: FrameError, out: &mut Outbox) -> Ending {
        out.id = if let FrameError::Version { id, .. } | FrameError::TooLarge { id, .. } = flaw { id } else { 0 };
        out.complain(&flaw);
        if let FrameError::TooLarge { opcode: PROBE, .. } = flaw {
            self.conclude_failed(PROBE, out);
        }
        Ending::BadFrame(flaw)
    }

    /// Sends what the client waits for even after an error.
    fn conclude_failed(&mut self, opcode: u16, out: &mut Outbox) {
        match opcode {
            PROBE => out.send(&Response::ProbeResult(ProbeResult { index: NO_WINNER, ..ProbeResult::default() })),
            STREAM_INPUT | RESUME => self.complete(0, Instant::now(), Stop::Aborted, out),
            SET_SYSTEM => out.idle(),
            _ => {}
        }
    }

    pub(super) fn conversation(&mut self) -> Result<&mut Conversation> {
        let Service { model, seed, .. } = self.service;
        let conversation = self.conversation.take().map_or_else(|| model.conversation(*seed), Ok)?;
        Ok(self.conversation.insert(conversation))
    }

    fn serve(&mut self, request: Request, inbox: &Inbox, out: &mut Outbox) -> Result<()> {
        match request {
            Request::Input { text, reason, raw } => {
                self.read(&text, reason, raw, inbox, out)?;
                self.generate(inbox, out)?;
            }
            Request::Resume { close_thought } => {
                if close_thought {
                    self.conversation()?.close_thought();
                }
                self.generate(inbox, out)?;
            }
            Request::SetConfig(config) => {
                let sampling = &mut self.conversation()?.sampling;
                let wanted = configured(*sampling, config);
                wanted.check()?;
                *sampling = wanted;
            }
            Request::SetSystem(payload) => {
                check_length([&payload])?;
                out.encoding(0, 0);
                self.conversation()?.set_system(&instructions(payload))?;
                self.count_slots(out);
                out.idle();
            }
            Request::SaveSnapshot { path, stream } => {
                let snapshots = &self.service.snapshots;
                snapshots.save(&path, &stream, || self.conversation()?.snapshot())?;
                self.confirm_snapshot(false, stream, out)?;
            }
            Request::LoadSnapshot(path) => {
                let (stream, snapshot) = self.service.snapshots.load(&path)?;
                self.conversation()?.restore(&snapshot)?;
                self.confirm_snapshot(true, stream, out)?;
            }
            Request::Probe(probe) => {
                let started = Instant::now();
                out.encoding(0, 0);
                let verdict = judge(self.conversation()?, &probe)?;
                out.send(&Response::ProbeResult(ProbeResult { ms: started.elapsed().as_secs_f32() * 1e3, ..verdict }));
            }
            Request::Call(json) => self.take_call(&json, out),
            Request::Ping => out.send(&Response::Pong),
            Request::Abort | Request::Shutdown => {}
        }
        Ok(())
    }

    /// Opens a turn. An abort drops the rest of a long text, but never its start, so that a short one always counts.
    fn read(&mut self, text: &String, reason: bool, raw: bool, inbox: &Inbox, out: &mut Outbox) -> Result<()> {
        check_length([text])?;
        let is_strict = self.is_strict;
        let conversation = self.conversation()?;
        if is_strict {
            conversation.check_fits(text)?;
        }
        let watch = &mut |done, total| {
            out.encoding(done, total);
            if done == 0 { ControlFlow::Continue(()) } else { go_on(inbox, out) }
        };
        let said = if raw { conversation.say_raw(text, watch) } else { conversation.say(text, reason, watch) };
        said.map(drop)
    }

    fn generate(&mut self, inbox: &Inbox, out: &mut Outbox) -> Result<()> {
        let started = Instant::now();
        self.count_slots(out);
        let conversation = self.conversation()?;
        if go_on(inbox, out).is_break() {
            conversation.end_turn();
            self.complete(0, started, Stop::Aborted, out);
            return Ok(());
        }
        let mut count = 0;
        let burst = conversation.generate(&mut |piece| {
            let (token, clock, thinking) = (piece.token, piece.clock, piece.thinking);
            out.send(&Response::Token(Token { token, clock, thinking, text: piece.text.into() }));
            count += 1;
            if count % TOKENS_PER_STATUS == 0 {
                let rate = count as f32 / started.elapsed().as_secs_f32();
                out.status(Status { activity: Activity::Generating, rate, current: count, ..Status::default() });
            }
            go_on(inbox, out)
        })?;
        self.complete(count, started, burst.stop, out);
        Ok(())
    }

    fn complete(&mut self, tokens: u32, started: Instant, stop: Stop, out: &mut Outbox) {
        let seconds = started.elapsed().as_secs_f32();
        let (ms, rate) = ((seconds * 1e3) as u32, tokens as f32 / seconds.max(f32::MIN_POSITIVE));
        out.send(&Response::TurnComplete { tokens, ms, rate, stop });
        self.count_slots(out);
        out.idle();
    }

    fn confirm_snapshot(&mut self, was_loaded: bool, stream: String, out: &mut Outbox) -> Result<()> {
        self.count_slots(out);
        out.send(&Response::Snapshot { was_loaded, slots: out.slots, clock: self.conversation()?.clock(), stream });
        Ok(())
    }

    fn count_slots(&self, out: &mut Outbox) {
        out.slots = self.conversation.as_ref().map_or(0, |conversation| conversation.slots() as u16);
    }
}

fn go_on(inbox: &Inbox, out: &Outbox) -> ControlFlow<()> {
    if inbox.is_aborted() || out.failure.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

fn configured(sampling: Sampling, config: GenerationConfig) -> Sampling {
    let GenerationConfig { temperature, top_p, min_p, repeat_penalty, frequency_penalty, presence_penalty, .. } =
        config;
    Sampling {
        temperature,
        top_p,
        min_p,
        repeat_penalty,
        frequency_penalty,
        presence_penalty,
        repeat_window: config.repeat_window as usize,
        thinking_budget: config.thinking_budget as usize,
        max_tokens: config.max_tokens as usize,
        ..sampling
    }
}

fn instructions(payload: String) -> String {
    let json: serde_json::Value = serde_json::from_str(&payload).unwrap_or_default();
    json["instructions"].as_str().map_or(payload, String::from)
}

fn judge(conversation: &mut Conversation, Probe { max_tokens, prompt, candidates, .. }: &Probe) -> Result<ProbeResult> {
    if *max_tokens > 1 || candidates.is_empty() {
        let line = conversation.write(prompt, (*max_tokens).clamp(1, MOST_PROBE_TOKENS).into())?;
        let unquoted = ['"', '\''].iter().find_map(|&quote| line.strip_prefix(quote)?.strip_suffix(quote));
        return Ok(ProbeResult { text: unquoted.unwrap_or(&line).trim().into(), ..ProbeResult::default() });
    }
    check_length(candidates)?;
    // An empty candidate cannot win, and of equal ones the first does. The others keep their places.
    let (mut seen, mut distinct, mut places) = (BTreeSet::new(), Vec::new(), Vec::new());
    for (place, candidate) in (0..NO_WINNER).zip(candidates) {
        if !candidate.is_empty() && seen.insert(candidate) {
            distinct.push(candidate.clone());
            places.push(place);
        }
    }
    Ok(match Answer::best_of(&conversation.score(prompt, &distinct)?, 1.0) {
        Answer::Choice { index, confidence, entropy, .. } => ProbeResult {
            index: places[index],
            confidence: confidence as f32,
            entropy: entropy as f32,
            ..ProbeResult::default()
        },
        _ => ProbeResult::default(),
    })
}
