//! One connection to a server: requests out, and their replies in.

use std::fmt::Display;
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use crate::call::{Call, Return, SLOTS};
use crate::{Frame, FrameError, MAX_PAYLOAD, Request, Response};
use afsmc_engine::Progress;
use afsmc_engine::{EngineError, Result};

/// How much of a server's complaint is passed on, in characters.
const LONGEST_COMPLAINT: usize = 300;

type Streams = (Box<dyn Read + Send>, Box<dyn Write + Send>);

pub(super) struct Link {
    /// The server knows our calls.
    pub takes_calls: bool,
    /// The number of the question in each of the server's slots.
    pub slots: [Option<usize>; SLOTS],
    input: BufReader<Box<dyn Read + Send>>,
    output: Box<dyn Write + Send>,
    spec: String,
    last_id: u16,
    timeout: Duration,
    /// When the last request was sent.
    since: Instant,
}

impl Link {
    pub(super) fn connect(path: &Path, timeout: Duration) -> Result<Self> {
        let spec = format!("unix:{}", path.display());
        let unreachable = |cause: io::Error| EngineError::ServerFailed { url: spec.clone(), cause: cause.to_string() };
        let (input, output) = dial(path, timeout).map_err(unreachable)?;
        let (input, slots, since) = (BufReader::new(input), [None; SLOTS], Instant::now());
        let mut link = Self { takes_calls: false, slots, input, output, spec, last_id: 0, timeout, since };
        // A server that lacks calls may pass over this one in silence, and then its pong comes first.
        let sent = link.send_call(&Call::Hello).and_then(|_| link.send(&Request::Ping));
        link.takes_calls = loop {
            // Even if it has hung up already, it may have said why.
            match link.receive()? {
                (0, Response::Error(refusal)) => return Err(link.failed(refusal)),
                (_, Response::Return(_)) => break true,
                (_, Response::Pong | Response::Error(_)) => break false,
                _ => {}
            }
        };
        sent.map(|_| link)
    }

    /// Sends a request, and gives its id.
    pub(super) fn send(&mut self, request: &Request) -> Result<u16> {
        // Id 0 is for what the server says unasked.
        self.last_id = self.last_id.checked_add(1).unwrap_or(1);
        let frame = request.encode(self.last_id).map_err(|flaw| EngineError::BadRequest(flaw.into()))?;
        if frame.payload.len() > MAX_PAYLOAD {
            return Err(EngineError::BadRequest(format!("the request passes the limit of {} MiB", MAX_PAYLOAD >> 20)));
        }
        self.since = Instant::now();
        frame.write(&mut self.output).map_err(|failure| self.broken(failure.into()))?;
        Ok(frame.id)
    }

    /// The next reply to a request. An error frame is that request's failure.
    pub(super) fn reply_to(&mut self, id: u16) -> Result<Response> {
        loop {
            match self.receive()? {
                (other, _) if other != id => {}
                (_, Response::Error(complaint)) => return Err(EngineError::BadRequest(printable(&complaint))),
                (_, response) => return Ok(response),
            }
        }
    }

    pub(super) fn call(&mut self, call: &Call, progress: &mut dyn FnMut(Progress)) -> Result<Return> {
        let id = self.send_call(call)?;
        loop {
            match self.reply_to(id)? {
                Response::Status(status) if status.total > 0 => {
                    progress(Progress::Fitting { done: status.current.into(), total: status.total.into() });
                }
                Response::Return(json) => {
                    return match serde_json::from_str(&json).map_err(|flaw| self.failed(flaw))? {
                        Return::Failed(cause) => Err(EngineError::BadRequest(printable(&cause))),
                        outcome => Ok(outcome),
                    };
                }
                _ => {}
            }
        }
    }

    pub(super) fn failed(&self, cause: impl Display) -> EngineError {
        EngineError::ServerFailed { url: self.spec.clone(), cause: printable(&cause.to_string()) }
    }

    fn send_call(&mut self, call: &Call) -> Result<u16> {
        self.send(&Request::Call(serde_json::json!(call).to_string()))
    }

    fn receive(&mut self) -> Result<(u16, Response)> {
        // A fit or a turn on our own server may take as long as it needs, while frames keep coming.
        if !self.takes_calls && self.since.elapsed() > self.timeout {
            return Err(self.failed("it timed out"));
        }
        let frame = Frame::read(&mut self.input).map_err(|failure| self.broken(failure))?;
        let frame = frame.ok_or_else(|| self.failed("it closed the connection"))?;
        let response = Response::decode(&frame).map_err(|flaw| self.failed(format_args!("a bad reply: {flaw}")))?;
        Ok((frame.id, response))
    }

    fn broken(&self, failure: FrameError) -> EngineError {
        match failure {
            FrameError::Io(cause) if matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                self.failed("it timed out")
            }
            other => self.failed(other),
        }
    }
}

fn printable(text: &str) -> String {
    format!("{text:.LONGEST_COMPLAINT$}").replace(char::is_control, " ")
}

#[cfg(unix)]
fn dial(path: &Path, timeout: Duration) -> io::Result<Streams> {
    let stream = std::os::unix::net::UnixStream::connect(path)?;
    stream.set_read_timeout(Some(timeout))?;
    stream.set_write_timeout(Some(timeout))?;
    Ok((Box::new(stream.try_clone()?), Box::new(stream)))
}

#[cfg(not(unix))]
fn dial(_: &Path, _: Duration) -> io::Result<Streams> {
    Err(io::Error::other("this system has no Unix sockets"))
}
