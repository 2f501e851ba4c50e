//! What each standard op costs a session, from the event that asks for it to the end of its reply's step.

use crate::Outcome;
use afsmc_host::{
    Content, Definition, HostError, Memory, Model, ModelFailure, Models, Piece, Question, Root, Session, Setup,
    Speaker, Spoken, Turn,
};
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Instant;

const NOTES: usize = 10_000;
const ROUNDS: usize = 2_000;
const VOCABULARY: f64 = 20_000.0;

const MACHINE: &str = "machine ops
    use std
    event ask(op: text, text: text, number: int)
    on ask if ask.op == \"reflect\" { do reflect(ask.text) }
    on ask if ask.op == \"resume\" { do resume() }
    on ask if ask.op == \"yield\" { do yield() }
    on ask if ask.op == \"emit\" { do emit(ask.text) }
    on ask if ask.op == \"ask_user\" { do ask_user(ask.text) }
    on ask if ask.op == \"note\" { do note(ask.text) }
    on ask if ask.op == \"edit_cell\" { do edit_cell(\"cell{ask.number % 50}\", ask.text) }
    on ask if ask.op == \"recall\" { do recall(ask.text) }
    on ask if ask.op == \"read\" { do read(\"book\", ask.number * 499) }
    on paused, finished, recalled, chunk { }";

/// A model that does no work.
struct Mute;

impl Model for Mute {
    fn answer(&mut self, _: &Question<'_>) -> Result<Content, ModelFailure> {
        Err(ModelFailure::Question("it has no probes".into()))
    }

    fn speaker(&mut self) -> Option<&mut dyn Speaker> {
        Some(self)
    }
}

impl Speaker for Mute {
    fn converse(
        &mut self,
        turn: &Turn,
        _: &mut dyn FnMut(Piece<'_>) -> ControlFlow<()>,
    ) -> Result<Option<Spoken>, ModelFailure> {
        Ok((*turn != Turn::Yield).then(|| Spoken::Finished { text: "Done.".into() }))
    }

    fn take_memory(&mut self) -> Result<Option<Memory>, HostError> {
        Ok(None)
    }

    fn recover(&mut self, _: &[Memory]) -> Result<(), HostError> {
        Ok(())
    }
}

/// Words whose frequencies follow Zipf's law, as those of English do, among the most frequent `vocabulary`.
fn words(random: &mut fastrand::Rng, count: usize, vocabulary: f64) -> String {
    Vec::from_iter((0..count).map(|_| format!("w{}", vocabulary.powf(random.f64()) as usize))).join(" ")
}

pub(crate) fn measure(folder: &Path) -> Outcome {
    let mut random = fastrand::Rng::with_seed(1);
    std::fs::write(
        folder.join("book"),
        Vec::from_iter((0..20_000).map(|_| words(&mut random, 12, VOCABULARY))).join(". "),
    )?;
    let definition = Definition::compile(MACHINE, &[])?;
    let setup = Setup { root: Some(Root::new(folder)?), ..Setup::default() };
    let mut session = Session::open(&definition, Models::one(definition.table(), Mute), setup, ())?;
    println!("| Op | Median | 99th percentile |\n|---|---|---|");
    let others = ["edit_cell", "read", "emit", "ask_user", "reflect", "resume", "yield"];
    let cases = [
        ("note", "", NOTES, 20, VOCABULARY),
        ("recall", ", 3 words", ROUNDS, 3, VOCABULARY),
        ("recall", ", 12 words", ROUNDS, 12, VOCABULARY),
        ("recall", ", 8 words from the 10 most common", ROUNDS, 8, 11.0),
        ("recall", ", 8 words from the 300 most common", ROUNDS, 8, 301.0),
    ];
    for (op, detail, rounds, count, vocabulary) in
        cases.into_iter().chain(others.map(|op| (op, "", ROUNDS, 20, VOCABULARY)))
    {
        let mut times = Vec::new();
        for round in 0..rounds as i64 {
            let (text, started) = (words(&mut random, count, vocabulary), Instant::now());
            session.send("ask", &[&op, &text, &round])?;
            session.take_ops();
            times.push(started.elapsed().as_secs_f64() * 1e3);
        }
        times.sort_by(f64::total_cmp);
        println!("| `{op}`{detail} | {:.3} ms | {:.3} ms |", times[rounds / 2], times[rounds * 99 / 100]);
    }
    Ok(())
}
