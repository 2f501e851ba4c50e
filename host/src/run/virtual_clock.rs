//! A run in which only `wait` moves time, and models answer before the next line is read.

use super::Streamed;
use super::decode::{Decoder, Wait};
use crate::HostError;
use crate::lines::LineReader;
use std::io::Read;

pub(super) fn run(mut decoder: Decoder, mut input: LineReader<impl Read>, session: &mut Streamed<'_>) {
    let mut lines = Vec::new().into_iter();
    while !session.machine.is_over() && !session.observer.has_failed() {
        let wait = if decoder.is_busy() {
            decoder.go_on(session)
        } else if let Some(line) = lines.next() {
            decoder.take(line, session)
        } else {
            session.observer.flush();
            match input.read() {
                Ok(Some(more)) => lines = more.into_iter(),
                Ok(None) => return decoder.finish(session),
                Err(failure) => session.observer.fail(Some(HostError::Input(failure))),
            }
            None
        };
        if let Some(Wait { line, micros }) = wait {
            session.machine.wait(line, micros, &mut session.observer);
        }
    }
}
