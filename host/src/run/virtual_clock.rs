//! A run in which only `wait` moves time, and models answer before the next line is read.

use super::decode::{Decoder, Wait};
use super::lines::LineReader;
use super::observer::Observer;
use crate::{HostError, Models};
use afsmc_runtime::{Listener, Machine};
use std::io::Read;

pub(super) fn run(
    mut decoder: Decoder,
    models: Models,
    mut input: LineReader<impl Read>,
    observer: &mut Observer<'_>,
) -> Machine {
    observer.instant_models = Some(models);
    let mut machine = Machine::start(observer.table.clone(), observer);
    let mut lines = Vec::new().into_iter();
    while !machine.is_over() && observer.is_listening() {
        let wait = if decoder.is_busy() {
            decoder.go_on(&mut machine, observer)
        } else if let Some(line) = lines.next() {
            decoder.take(line, &mut machine, observer)
        } else {
            observer.flush();
            match input.read() {
                Ok(Some(more)) => lines = more.into_iter(),
                Ok(None) => {
                    decoder.finish(&mut machine, observer);
                    break;
                }
                Err(failure) => observer.fail(Some(HostError::Input(failure))),
            }
            None
        };
        if let Some(Wait { line, micros }) = wait {
            machine.wait(line, micros, observer);
        }
    }
    machine
}
