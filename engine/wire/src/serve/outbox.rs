//! Writes the replies to the request that is being served.

use std::fmt::Display;
use std::io::{self, Write};

use crate::{Activity, Response, Status};
use afsmc_engine::Model;

pub(super) struct Outbox<'a> {
    /// The request's id.
    pub id: u16,
    /// The ring's slots in use, as last known.
    pub slots: u16,
    /// Why the client can no longer be reached. Nothing is written after it.
    pub failure: Option<io::Error>,
    output: Box<dyn Write + 'a>,
    on_gpu: bool,
}

impl<'a> Outbox<'a> {
    pub(super) fn new(output: impl Write + 'a, model: &Model) -> Self {
        Self { id: 0, slots: 0, failure: None, output: Box::new(output), on_gpu: !model.device().starts_with("CPU") }
    }

    pub(super) fn send(&mut self, response: &Response) {
        if self.failure.is_none() {
            let frame = response.encode(self.id).map_err(io::Error::other);
            self.failure = frame.and_then(|frame| frame.write(&mut self.output)).err();
        }
    }

    pub(super) fn complain(&mut self, cause: impl Display) {
        self.send(&Response::Error(cause.to_string()));
    }

    pub(super) fn idle(&mut self) {
        self.status(Status::default());
    }

    pub(super) fn encoding(&mut self, done: usize, total: usize) {
        let (current, total) = (done as u32, total as u32);
        self.status(Status { activity: Activity::Encoding, current, total, ..Status::default() });
    }

    pub(super) fn status(&mut self, status: Status) {
        self.send(&Response::Status(Status { on_gpu: self.on_gpu, slots: self.slots, ..status }));
    }
}
