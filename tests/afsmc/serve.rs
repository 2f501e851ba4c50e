//! `afsmc serve` and `--model unix:PATH`, on a real model.

use crate::support::{Folder, column, command, read, root};
use afsmc_engine::{LoadOptions, Sampling};
use afsmc_host::{Definition, ModelFailure, Models, Spoken, Turn};
use afsmc_wire::{Frame, Request, Response};
use serde_json::Value as Json;
use std::io::{BufRead, BufReader, Write};
use std::ops::ControlFlow;
use std::process::{Child, Command, Stdio};

const SMALL: &str = "--model HuggingFaceTB/SmolLM2-135M-Instruct --encoder sentence-transformers/all-MiniLM-L6-v2";
const SERVED: &str = "--model unix:engine.sock";

/// A server at `engine.sock`.
struct Server(Child);

impl Server {
    fn start(folder: &Folder) -> Self {
        let mut server =
            Self(command(folder.0.path(), &format!("serve --socket engine.sock {SMALL}")).spawn().unwrap());
        let mut lines = BufReader::new(server.0.stderr.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().starts_with("Serving")));
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
#[ignore = "needs Python"]
fn the_python_client_holds_a_conversation_with_probes() {
    let folder = Folder::with(&[("messages", "My name is Priscilla.\nWhat is my name?\n")]);
    let _server = Server::start(&folder);
    let mut python = Command::new("python3");
    python.arg("-B").arg(root().join("examples/python-client/chat.py")).args(["engine.sock", "--max-tokens", "16"]);
    let messages = std::fs::File::open(folder.0.path().join("messages")).unwrap();
    let output = python.current_dir(folder.0.path()).stdin(messages).output().expect("this test needs python3");
    let [said, asides] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success() && asides.matches("[probe: ").count() >= 2, "{asides}");
    assert!(said.lines().last().unwrap().contains("Priscilla") && asides.contains("[topic: "), "{said}\n{asides}");
}

/// The inputs of a run, without their times, and with their numbers rounded.
fn inputs(folder: &Folder, arguments: &str, lines: &str) -> Json {
    fn tidy(json: &mut Json) {
        match json {
            Json::Object(fields) => {
                fields.remove("ms");
                fields.values_mut().for_each(tidy);
            }
            Json::Array(items) => items.iter_mut().for_each(tidy),
            Json::Number(number) => *json = format!("{:.9}", number.as_f64().unwrap()).into(),
            _ => {}
        }
    }
    let output = folder.afsmc(&format!("run {arguments} --clock virtual --format json"), lines);
    assert_eq!(output.status, 0, "{}", output.err);
    let mut inputs = column(&output.json(), "input");
    tidy(&mut inputs);
    inputs
}

#[test]
fn a_machine_gets_the_same_answers_from_the_server_as_from_the_engine() {
    let folder = Folder::with(&[("m.afsm", &read("examples/triage.afsm"))]);
    let _server = Server::start(&folder);
    let run = |model| inputs(&folder, &format!("m.afsm --text message {model}"), "My chain snapped\nWhat is pi?");
    let served = run(SERVED);
    assert_eq!([&served[2]["choice"], &served[2]["reading"]], ["repair", "encoder"]);
    assert_eq!(served, run(SMALL));
}

#[test]
fn a_conversation_on_the_server_goes_as_it_does_on_the_engine() {
    let folder = Folder::with(&[]);
    let server = Server::start(&folder);
    let definition = Definition::compile("machine m\nuse std\non user { do reflect(user.text) }", &[]).unwrap();
    let sampling = Sampling { temperature: 0.8, thinking_budget: 50, max_tokens: 60, ..Sampling::default() };
    let options = LoadOptions { sampling, system: Some("Be brief.".into()), ..LoadOptions::default() };
    let reflect = |prompt: &str, think| Turn::Reflect { prompt: prompt.into(), think };
    let converse = |spec: &str| {
        let mut models = Models::load(definition.table(), &[spec.parse().unwrap()], &options, |_| |_| {}).unwrap();
        models.set_seed(3);
        let turns = [
            reflect(&"too long ".repeat(3_000), false),
            reflect("How do I boil an egg? Number the steps.", true),
            Turn::Resume { think: false },
            Turn::Resume { think: true },
            reflect("And how do I make tea? Number the steps.", false),
            Turn::Yield,
            Turn::Resume { think: true },
            reflect("Which came first?", false),
        ];
        let replies = turns.map(|turn| models.converse(&turn, &mut |_| ControlFlow::Continue(())).ok());
        (replies, models)
    };
    let (served, mut models) = converse(&format!("unix:{}", folder.0.path().join("engine.sock").display()));
    let has_paused = served.iter().any(|reply| matches!(reply, Some(Some(Spoken::Paused { .. }))));
    assert!(has_paused && served[0].is_none() && served[7].is_some(), "{served:?}");
    assert_eq!(served, converse("HuggingFaceTB/SmolLM2-135M-Instruct").0);

    assert!(matches!(models.converse(&reflect("Count to 99.", false), &mut |_| ControlFlow::Break(())), Ok(None)));
    drop(server);
    let lost = models.converse(&reflect("Hello?", false), &mut |_| ControlFlow::Continue(()));
    assert!(matches!(lost, Err(ModelFailure::Lasting(_))), "{lost:?}");
}

#[test]
fn channels_own_command_line_serves_standard_input_to_its_end() {
    let folder = Folder::with(&[]);
    let mut child = command(folder.0.path(), &format!("{SMALL} --serve")).stderr(Stdio::inherit()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    Request::SetSystem(r#"{"instructions": "x"}"#.into()).encode(1).unwrap().write(&mut input).unwrap();
    input.flush().map(|()| drop(input)).unwrap();
    let output = child.wait_with_output().unwrap();
    let mut bytes = &output.stdout[..];
    let frames = std::iter::from_fn(|| Frame::read(&mut bytes).unwrap());
    let slots = frames.map(|frame| match Response::decode(&frame) {
        Ok(Response::Status(status)) => (frame.id, status.slots > 0),
        other => panic!("{other:?}"),
    });
    assert_eq!((output.status.code(), slots.collect()), (Some(0), vec![(0, false), (1, false), (1, true)]));
}

#[test]
fn a_signal_ends_the_server_and_takes_its_socket_away() {
    let folder = Folder::with(&[]);
    let mut server = Server::start(&folder);
    assert!(Command::new("kill").arg(server.0.id().to_string()).status().unwrap().success());
    assert!(server.0.wait().unwrap().success());
    assert_eq!(folder.0.path().read_dir().unwrap().count(), 0);
}

#[test]
fn what_is_wrong_is_named_before_a_model_is_loaded() {
    let folder = Folder::with(&[("m.afsm", &read("examples/triage.afsm"))]);
    for (arguments, told) in [
        ("serve --model ./nothing", "--socket <PATH>|--stdio"),
        ("serve --model ./nothing --socket m.afsm", "not a socket"),
        ("serve --model ./nothing --stdio --root absent", "absent"),
        ("serve --model ./nothing --socket s", "./nothing"),
        ("run m.afsm --model unix:absent", "unix:absent"),
    ] {
        let output = folder.afsmc(arguments, "");
        assert!(output.status == 2 && output.err.contains(told), "{output:?}");
    }
    assert_eq!(folder.0.path().read_dir().unwrap().count(), 1);
}
