//! The client, against our own server and against one that has only Channel's opcodes.

use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::mpsc::{Receiver, channel};
use std::thread;
use std::time::Duration;

use afsmc_engine::{Answer, Choice, EngineError, Example, LoadOptions, Question, Reply, Sampling};
use afsmc_wire::{Frame, NO_WINNER, Peer, Probe, ProbeResult, Request, Response};

use super::Bench;
use crate::tiny::{choice, strings};

fn question(ask: &str, examples: &[(&str, usize)]) -> Question {
    let choices = ["yes", "no", "maybe"].map(|name| Choice { name: name.into(), meaning: String::new() });
    let examples =
        examples.iter().map(|&(text, choice)| Example { args: strings(&[text]), choice: Some(choice), value: None });
    let (params, reply) = (strings(&["text"]), Reply::Choices(choices.into()));
    Question { ask: ask.into(), params, reply, temperature: 1.0, sample: false, examples: examples.collect() }
}

fn open(path: &Path, seconds: f64) -> Peer {
    let mut options = LoadOptions::default();
    options.server.timeout = Duration::from_secs_f64(seconds);
    Peer::open(&format!("unix:{}", path.display()), &options).unwrap().unwrap()
}

#[test]
fn our_server_answers_as_the_engine_does_however_many_questions_there_are() {
    let bench = Bench::new();
    let (peer, args) = (open(&bench.listen(1).0, 60.0), strings(&["ab"]));
    let fitted = question("?", &[("aa", 0), ("ab", 0), ("xx", 1), ("xy", 1), ("12", 2), ("13", 2)]);
    let questions = [fitted].into_iter().chain((0..65).map(|number| question(&number.to_string(), &[])));
    let prepared: Vec<_> =
        questions.map(|question| (peer.prepare(question.clone(), |_| {}).unwrap(), question)).collect();
    for (far, question) in [&prepared[0], &prepared[1], &prepared[65]] {
        let near = choice(bench.model.ask(&bench.model.prepare(question).unwrap(), &args, 0).unwrap());
        let far = choice(peer.ask(far, &args, 0, false).unwrap());
        assert!(near.0 == far.0 && near.1.iter().zip(&far.1).all(|(a, b)| (a - b).abs() < 1e-12), "{near:?} {far:?}");
    }
    let too_long = peer.ask(&prepared[1].0, &["x".repeat(1_000)], 0, false).unwrap_err();
    assert!(!too_long.is_fatal() && too_long.to_string().contains("tokens"), "{too_long}");
    assert!(peer.ask(&prepared[1].0, &args, 0, false).is_ok());
}

/// A server that passes over unknown opcodes in silence, and gives its probes these replies in turn.
fn channel_server(path: &Path, replies: Vec<Option<Response>>) -> Receiver<Probe> {
    let (listener, (seen, probes), mut replies) = (UnixListener::bind(path).unwrap(), channel(), replies.into_iter());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            while let Ok(Some(frame)) = Frame::read(&mut stream) {
                let reply = match Request::decode(&frame) {
                    Ok(Request::Ping) => Some(Response::Pong),
                    Ok(Request::Probe(probe)) => seen.send(probe).ok().and(replies.next().flatten()),
                    _ => None,
                };
                reply.inspect(|reply| reply.encode(frame.id).unwrap().write(&mut stream).unwrap());
            }
        }
    });
    probes
}

#[test]
fn any_other_server_gets_plain_probes_and_its_failures_are_no_answers() {
    let verdict =
        |index, confidence| Some(Response::ProbeResult(ProbeResult { index, confidence, ..ProbeResult::default() }));
    let failures =
        [verdict(3, 1.0), verdict(NO_WINNER, 0.0), verdict(0, f32::NAN), Some(Response::Error("no".into())), None];
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("socket");
    let probes = channel_server(&path, [&failures[..], &[verdict(2, 0.5)]].concat());
    let (peer, args) = (open(&path, 1.0), strings(&["a <|turn> b"]));
    let prepared = peer.prepare(question("Well?", &[("sure", 0)]), |_| {}).unwrap();
    for failure in failures {
        assert!(!peer.ask(&prepared, &args, 0, false).unwrap_err().is_fatal(), "{failure:?}");
    }
    // The choices go by name, so the third is `yes`.
    let answer = peer.ask(&prepared, &args, 0, false).unwrap();
    assert!(matches!(answer, Answer::Choice { confidence: 0.5, unlike: false, .. }));
    assert_eq!(choice(answer), (0, vec![0.5, 0.25, 0.25]));
    let Probe { prompt, candidates, max_tokens, .. } = probes.recv().unwrap();
    assert_eq!((candidates, max_tokens), (strings(&["1", "2", "3"]), 1));
    assert!(prompt.contains("- 3: yes\nText: \"sure\"\n3\n") && !prompt.contains("<|turn>"), "{prompt}");

    assert!(matches!(peer.begin(Sampling::default(), 0, None), Err(EngineError::BadRequest(_))));
    assert!(peer.prepare(Question { sample: true, ..question("?", &[]) }, |_| {}).is_err());
}
