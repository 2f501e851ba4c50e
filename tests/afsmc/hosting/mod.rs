//! What the host does around a machine: standard ops, a second stream, commands, and the store.

mod calls;
mod commands;
mod conversation;
mod edits;
mod events;
pub(crate) mod http;
mod inputs;
mod keys;
mod kills;
mod layout;
mod losses;
mod replays;
mod service;
mod standard_ops;
mod stores;

use crate::support::{Folder, command, read};
use serde_json::Value as Json;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command};

/// Runs `m.afsm` on the virtual clock, into the store `s`.
const STORED: &str = "run m.afsm --model none --clock virtual --format json --store s";

fn depot() -> Folder {
    Folder::with(&[("m.afsm", &read("tests/stores/v1.afsm"))])
}

fn machine(source: &str) -> Folder {
    Folder::with(&[("m.afsm", source)])
}

/// The records of a run that must succeed.
fn succeed(folder: &Folder, arguments: &str, input: &str) -> Vec<Json> {
    let output = folder.afsmc(arguments, input);
    assert_eq!(output.status, 0, "{output:?}");
    output.json()
}

/// One field of each input that is this event.
fn fields(records: &[Json], event: &str, field: &str) -> Vec<Json> {
    records
        .iter()
        .filter(|record| record["input"]["event"] == event)
        .map(|record| record["input"][field].clone())
        .collect()
}

/// Each record's event, or else the kind of its input, or else its outcome.
fn story(records: &[Json]) -> String {
    let word = |record: &Json| match (&record["input"], record["input"]["event"].as_str()) {
        (_, Some(event)) => event.to_owned(),
        (Json::Null, _) => record["outcome"].as_str().unwrap().replace("handled", "start"),
        (input, _) => ["timer", "wait", "answer", "reply", "remark", "unreadable"]
            .into_iter()
            .find(|kind| input.get(kind).is_some())
            .unwrap()
            .into(),
    };
    Vec::from_iter(records.iter().map(word)).join(" ")
}

/// A run that a test talks to. It is killed when this is dropped.
struct Live {
    child: Child,
    out: BufReader<ChildStdout>,
}

impl Live {
    fn start(folder: &Folder, arguments: &str, more: &[&str]) -> Self {
        let mut child = command(folder.0.path(), arguments).args(more).spawn().unwrap();
        Self { out: BufReader::new(child.stdout.take().unwrap()), child }
    }

    fn send(&mut self, line: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    /// The next whole record, unless the run has ended.
    fn next(&mut self) -> Option<Json> {
        let mut line = String::new();
        self.out.read_line(&mut line).unwrap();
        line.ends_with('\n').then(|| serde_json::from_str(&line).unwrap())
    }

    fn take(&mut self, count: usize) -> Vec<Json> {
        (0..count).map(|_| self.next().expect("the run ended early")).collect()
    }

    fn signal(&self, name: &str) {
        assert!(
            Command::new("sh").arg("-c").arg(format!("kill -s {name} {}", self.child.id())).status().unwrap().success()
        );
    }

    /// The rest of the records, and the exit status.
    fn end(&mut self) -> (Vec<Json>, Option<i32>) {
        let records = std::iter::from_fn(|| self.next()).collect();
        (records, self.child.wait().unwrap().code())
    }

    fn close(&mut self) -> (Vec<Json>, Option<i32>) {
        self.child.stdin = None;
        self.end()
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        let _ = self.child.kill();
        self.child.wait().unwrap();
    }
}
