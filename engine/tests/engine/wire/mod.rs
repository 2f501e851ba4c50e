//! The wire protocol, against a server with a tiny model.

mod frames;
mod peers;
mod requests;
mod snapshots;
mod sockets;

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use afsmc_engine::{Engine, LoadOptions};
use afsmc_engine::{Model, Stop};
use afsmc_wire::{Activity, Frame, GenerationConfig, Probe, ProbeResult, Request, Response, Service, Status};
use tempfile::TempDir;

use crate::conversation::chatty;
use crate::tiny::{Tiny, strings};

/// Channel's own settings.
const SHIPPED: GenerationConfig = GenerationConfig {
    thinking_budget: 256,
    temperature: 0.7,
    top_p: 0.95,
    quiescence: 0.0,
    max_tokens: 4096,
    min_p: 0.05,
    repeat_penalty: 1.1,
    repeat_window: 64,
    frequency_penalty: 0.1,
    presence_penalty: 0.1,
    thinking_gate: 1,
};

/// A service whose root is `folder/root`. Its model never ends a turn by itself.
struct Bench {
    engine: Arc<Engine>,
    model: Model,
    service: Service,
    folder: TempDir,
    _tiny: Tiny,
}

impl Bench {
    fn new() -> Self {
        let (tiny, folder) = (chatty(), TempDir::new().unwrap());
        tiny.set("config.json", "eos_token_id", serde_json::json!([]));
        std::fs::create_dir(folder.path().join("root")).unwrap();
        let options = LoadOptions { encoders: Some(Vec::new()), ..tiny.options() };
        let engine = Arc::new(Engine::open(tiny.folder().to_str().unwrap(), &options).unwrap());
        let model = engine.model(&mut |_, _| {}).unwrap();
        let service = Service::new(engine.clone(), Some(&folder.path().join("root")), 0).unwrap();
        Self { engine, model, service, folder, _tiny: tiny }
    }

    fn client(&self) -> Client {
        Client::of(&self.service)
    }
}

struct Client(UnixStream);

impl Client {
    fn of(service: &Service) -> Self {
        let ((near, far), service) = (UnixStream::pair().unwrap(), service.clone());
        thread::spawn(move || {
            service.serve(far.try_clone().unwrap(), &far);
            far.shutdown(std::net::Shutdown::Both)
        });
        Self::greeted(near)
    }

    /// Takes the unasked STATUS, and keeps the turns short.
    fn greeted(stream: UnixStream) -> Self {
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let mut client = Self(stream);
        assert_eq!(client.next(), Some((0, Response::Status(Status::default()))));
        client.send(0, &Request::SetConfig(GenerationConfig { thinking_budget: 0, max_tokens: 11, ..SHIPPED }));
        client
    }

    fn send(&mut self, id: u16, request: &Request) {
        request.encode(id).unwrap().write(&mut self.0).unwrap();
    }

    fn next(&mut self) -> Option<(u16, Response)> {
        Frame::read(&mut self.0).unwrap().map(|frame| (frame.id, Response::decode(&frame).unwrap()))
    }

    /// The replies to everything that has been sent.
    fn drain(&mut self) -> Vec<(u16, Response)> {
        self.send(u16::MAX, &Request::Ping);
        std::iter::from_fn(|| self.next().filter(|reply| *reply != (u16::MAX, Response::Pong))).collect()
    }

    fn ask_raw(&mut self, opcode: u16, payload: &[u8]) -> Vec<Response> {
        Frame { id: 9, opcode, payload: payload.into() }.write(&mut self.0).unwrap();
        self.drain().into_iter().inspect(|&(id, _)| assert_eq!(id, 9)).map(|(_, reply)| reply).collect()
    }

    fn ask(&mut self, request: &Request) -> Vec<Response> {
        let frame = request.encode(0).unwrap();
        self.ask_raw(frame.opcode, &frame.payload)
    }

    fn weigh(&mut self, prompt: &str, candidates: &[&str]) -> (u16, f32) {
        match self.ask(&probe(1, prompt, candidates)).pop() {
            Some(Response::ProbeResult(ProbeResult { index, confidence, .. })) => (index, confidence),
            other => panic!("{other:?}"),
        }
    }

    /// What the server says to these bytes before it hangs up.
    fn last_words(mut self, bytes: &[u8]) -> Vec<Response> {
        self.0.write_all(bytes).unwrap();
        std::iter::from_fn(|| self.next()).map(|(_, reply)| reply).collect()
    }
}

fn input(text: &str) -> Request {
    Request::Input { text: text.into(), reason: false, raw: false }
}

fn probe(max_tokens: u16, prompt: &str, candidates: &[&str]) -> Request {
    Request::Probe(Probe { max_tokens, min_certainty: 0.6, prompt: prompt.into(), candidates: strings(candidates) })
}

/// A letter for each reply, and a digit for a turn's stop reason.
fn outline<'a>(replies: impl IntoIterator<Item = &'a Response>) -> String {
    let letter = |reply: &Response| match reply {
        Response::Token(token) => ['c', 't'][usize::from(token.thinking)],
        Response::TurnComplete { stop: Stop::EndOfTurn, .. } => '0',
        Response::TurnComplete { stop: Stop::MaxTokens, .. } => '1',
        Response::TurnComplete { stop: Stop::Aborted, .. } => '2',
        Response::TurnComplete { stop: Stop::Paused, .. } => '4',
        Response::Status(Status { activity: Activity::Idle, .. }) => 'I',
        Response::Status(Status { activity: Activity::Encoding, .. }) => 'E',
        Response::Status(Status { activity: Activity::Generating, .. }) => 'G',
        Response::Snapshot { .. } => 'S',
        Response::ProbeResult(_) => 'V',
        Response::Pong => 'P',
        Response::Return(_) => 'R',
        Response::Error(_) => '!',
    };
    replies.into_iter().map(letter).collect()
}

fn tokens(replies: &[Response]) -> Vec<u32> {
    replies
        .iter()
        .filter_map(|reply| if let Response::Token(token) = reply { Some(token.token) } else { None })
        .collect()
}

fn complaint(replies: &[Response]) -> &str {
    let found = replies.iter().find_map(|reply| if let Response::Error(text) = reply { Some(text) } else { None });
    found.unwrap_or_else(|| panic!("no error among {replies:?}"))
}
