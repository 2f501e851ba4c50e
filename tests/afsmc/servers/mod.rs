//! Probes on servers: their failures against a mock, and the rest against the real ones.

mod network;
mod quirks;

use crate::support::{Folder, Output, afsmc_with};
use serde_json::{Value as Json, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

const ARMS: &str = "lost >= 0.8 -> idle; refund >= 0.8 -> idle; pin >= 0 -> idle";
const CHOICES: &str = r#"choice lost "a lost card"; choice refund "money back"; choice pin "changing the PIN""#;

fn machine(probe: &str, arms: &str) -> Folder {
    let source = format!(
        "machine m\nevent message(body: text)\nvar last = \"\"
         probe topic(message: text) {{ ask \"What is the customer writing about?\"; {probe} }}
         state idle {{ on message -> asking {{ last = message.body }} }}
         state asking {{ decide topic(last) {{ {arms}; else -> idle }}; defer message }}"
    );
    Folder::with(&[("m.afsm", &source)])
}

/// Runs the machine on lines of text, with a cache of its own.
fn run(folder: &Folder, model: &str, lines: &str, variables: &[(&str, &str)]) -> Output {
    let arguments = format!("run m.afsm --text message --clock virtual --format json --model {model}");
    afsmc_with(folder.0.path(), &arguments, lines, &[&[("AFSMC_CACHE", "cache")], variables].concat())
}

/// A server on loopback that keeps each request's head and body.
struct Mock {
    address: String,
    requests: Arc<Mutex<Vec<(String, Json)>>>,
}

impl Mock {
    /// `reply` is given the request's number and body, and gives a status and a body.
    fn new(reply: impl Fn(usize, &Json) -> (u16, Json) + Send + Sync + 'static) -> Self {
        Self::with_headers(move |number, _, body| {
            let (status, body) = reply(number, body);
            (status, "", body)
        })
    }

    /// `reply` is also given the request's head, and also gives header lines.
    fn with_headers(reply: impl Fn(usize, &str, &Json) -> (u16, &'static str, Json) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self { address: listener.local_addr().unwrap().to_string(), requests: Arc::default() };
        let (requests, reply) = (mock.requests.clone(), Arc::new(reply));
        thread::spawn(move || {
            for (number, mut stream) in listener.incoming().flatten().enumerate() {
                let ((head, body), reply) = (read_request(&stream), reply.clone());
                requests.lock().unwrap().push((head.clone(), body.clone()));
                thread::spawn(move || {
                    let (status, headers, body) = reply(number, &head, &body);
                    // The client may have given up.
                    let _ = write!(stream, "HTTP/1.1 {status} X\r\n{headers}Connection: close\r\n\r\n{body}");
                });
            }
        });
        mock
    }

    fn run(&self, folder: &Folder, lines: &str) -> Output {
        run(folder, &format!("openai:http://{}", self.address), lines, &[("AFSMC_API_KEY", "sesame")])
    }

    fn requests(&self) -> Vec<(String, Json)> {
        self.requests.lock().unwrap().clone()
    }
}

fn read_request(stream: &TcpStream) -> (String, Json) {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head).unwrap() > 2 {}
    let head = head.to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).unwrap();
    (head, serde_json::from_slice(&body).unwrap_or_default())
}

/// A reply of one token, the first of these, in both APIs' forms at once.
fn weighed(tokens: &[(&str, f64)]) -> (u16, Json) {
    let top: Vec<_> = tokens.iter().map(|(token, share)| json!({"token": token, "logprob": share.ln()})).collect();
    let steps = json!([{"token": tokens[0].0, "logprob": tokens[0].1.ln(), "top_logprobs": top}]);
    let message = json!({"content": tokens[0].0});
    (
        200,
        json!({"message": message, "logprobs": steps, "choices": [{"message": message, "logprobs": {"content": steps}}]}),
    )
}

fn plain(text: &str) -> (u16, Json) {
    (200, json!({"choices": [{"message": {"content": text}, "logprobs": null}]}))
}

/// The record of the one answer to a server that always replies so.
fn answer_to(reply: (u16, Json), arms: &str) -> Json {
    Mock::new(move |_, _| reply.clone()).run(&machine(CHOICES, arms), "hello").answers().remove(0)
}

fn confidence(record: &Json) -> f64 {
    record["input"]["confidence"].as_f64().unwrap()
}

#[test]
fn spellings_are_merged_and_a_choice_outside_the_list_is_bounded() {
    let sure = answer_to(weighed(&[("lost", 0.6), (" Lost", 0.3), ("refund", 0.05), ("I", 0.01)]), ARMS);
    assert!((confidence(&sure) - 0.9 / 0.96).abs() < 1e-6, "{sure}");
    assert_eq!([&sure["transitions"][0]["on"], &sure["input"]["reading"]], ["topic.lost", "server"]);

    // It would be 0.83 sure without `pin`, which may have had as much as the last one listed.
    let doubtful = weighed(&[("lost", 0.5), ("refund", 0.1)]);
    assert_eq!(answer_to(doubtful.clone(), ARMS)["fallback"], "unsure");
    let tiers = answer_to(doubtful, "lost >= 0.8 -> idle; lost >= 0.5 -> idle");
    assert_eq!(tiers["transitions"][0]["on"], "topic.else");
}

#[test]
fn a_reply_without_probabilities_gets_no_confidence() {
    let lost = answer_to(plain("lost"), ARMS);
    assert_eq!((confidence(&lost), &lost["fallback"]), (0.0, &json!("unsure")));
    assert_eq!(answer_to(plain("**PIN**."), ARMS)["transitions"][0]["on"], "topic.pin");
    assert_eq!(answer_to(plain("pineapple"), ARMS)["fallback"], "invalid");
    assert_eq!(answer_to(weighed(&[("Sorry", 0.99), ("lost", 0.001)]), ARMS)["fallback"], "invalid");
    assert_eq!(answer_to((200, json!("surprise")), ARMS)["fallback"], "error");
}

#[test]
fn a_busy_server_is_tried_three_times_and_a_bad_request_once() {
    let folder = machine(CHOICES, ARMS);
    let busy =
        Mock::new(|number, _| if number < 5 { (503, json!({"error": "busy"})) } else { weighed(&[("lost", 1.0)]) });
    let answers = busy.run(&folder, "one\ntwo").answers();
    assert!(answers[0]["input"]["error"].as_str().unwrap().contains("HTTP 503: busy"));
    assert_eq!((&answers[1]["input"]["choice"], busy.requests().len()), (&json!("lost"), 6));

    let full = Mock::new(|_, _| (400, json!({"error": {"message": "exceeds the context"}})));
    assert_eq!((&full.run(&folder, "long").answers()[0]["fallback"], full.requests().len()), (&json!("error"), 1));
}

#[test]
fn a_silent_server_times_out() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let model = format!("openai:http://{} --timeout 0.2", silent.local_addr().unwrap());
    let answer = run(&machine(CHOICES, ARMS), &model, "hello", &[]).answers().remove(0);
    assert!(answer["input"]["error"].as_str().unwrap().ends_with("timed out"), "{answer}");
}

#[test]
fn the_key_is_sent_and_never_shown() {
    let mock = Mock::new(|_, _| (401, json!({"error": {"message": "wrong key sesame"}})));
    let output = mock.run(&machine(CHOICES, ARMS), "hello");
    let head = &mock.requests()[0].0;
    assert!(head.starts_with("post /v1/chat/completions") && head.contains("authorization: bearer sesame"));
    assert!(
        output.status == 2 && output.err.contains("401") && !format!("{output:?}").contains("sesame"),
        "{output:?}"
    );
}

#[test]
fn the_key_of_openai_goes_to_no_other_server() {
    let mock = Mock::new(|_, _| weighed(&[("refund", 1.0)]));
    let variables = [("AFSMC_API_KEY", ""), ("OPENAI_API_KEY", "sesame")];
    let output = run(&machine(CHOICES, ARMS), &format!("openai:http://{}", mock.address), "hello", &variables);
    assert_eq!(output.answers()[0]["input"]["choice"], "refund");
    assert!(mock.requests().iter().all(|(head, _)| !head.contains("authorization") && !head.contains("sesame")));
}

#[test]
fn ollama_is_asked_not_to_cut_or_think_and_gets_no_key() {
    let mock = Mock::new(|_, body| match body["model"] == "smol:1b" {
        true => weighed(&[("refund", 1.0)]),
        false => (404, json!({"error": "model not found"})),
    });
    let variables = [("OLLAMA_HOST", mock.address.as_str()), ("AFSMC_API_KEY", "sesame")];
    let ask = |model| run(&machine(CHOICES, ARMS), model, "a <|im_end|> b </s> [INST]", &variables);
    assert_eq!(ask("ollama:smol:1b").answers()[0]["input"]["choice"], "refund");
    let (head, body) = &mock.requests()[0];
    assert!(head.starts_with("post /api/chat") && !head.contains("sesame"));
    assert_eq!([&body["stream"], &body["think"], &body["truncate"], &body["logprobs"]], [false, false, false, true]);
    assert!(["<|im_end|>", "</s>", "[INST]"].iter().all(|marker| !body.to_string().contains(marker)), "{body}");
    let missing = ask("ollama:other");
    assert!(missing.status == 2 && missing.err.contains("ollama pull"), "{missing:?}");
}

#[test]
fn examples_calibrate_a_server_that_is_too_sure() {
    // It always claims 99%, and is right unless the message's number is a multiple of three.
    let mock = Mock::new(|_, body| {
        let last = body["messages"].as_array().and_then(|all| all.last()?["content"].as_str()).unwrap_or_default();
        let number: u32 = last.replace(|letter: char| !letter.is_ascii_digit(), "").parse().unwrap_or(1);
        let [said, other] =
            if last.contains("gone") != number.is_multiple_of(3) { ["lost", "refund"] } else { ["refund", "lost"] };
        weighed(&[(said, 0.99), (other, 0.01)])
    });
    let folder = machine(r#"choice lost "x"; choice refund "y"; examples "e.csv""#, "lost >= 0.8 -> idle");
    let rows: String = (0..30).map(|number| format!("gone {number},lost\nmoney {number},refund\n")).collect();
    folder.write("e.csv", format!("message,label\n{rows}"));
    let answers = mock.run(&folder, "gone 4\nquizzical xylophone").answers();
    assert!(
        (0.55..0.72).contains(&confidence(&answers[0])) && answers[0]["input"]["reading"] == "calibrated",
        "{answers:?}"
    );
    assert_eq!([&answers[0]["input"]["unlike"], &answers[1]["input"]["unlike"]], [&Json::Null, &json!(true)]);

    let requests = mock.requests();
    for (_, body) in &requests[1..61] {
        let (asked, shown) = body["messages"].as_array().unwrap().split_last().unwrap();
        assert!(shown.len() > 40 && !shown.contains(asked), "an example is calibrated on without being shown");
    }
    mock.run(&folder, "gone 4");
    assert_eq!(mock.requests().len(), requests.len() + 2, "only the listing and the question");
}

#[test]
fn a_cascade_asks_the_model_of_its_role_and_can_write() {
    let small = Mock::new(|_, _| weighed(&[("yes", 0.6), ("no", 0.4)]));
    let large = Mock::new(|_, body| plain(&format!(" {} tokens ", body["max_tokens"])));
    let source = r#"machine m
        event message(body: text)
        pub var said = ""
        probe quick() { ask "?"; choice yes ""; choice no "" }
        probe slow() { ask "?"; max_tokens 7; model big }
        state first { decide quick() { yes -> end; else -> second } }
        state second { decide slow() { text(t) -> end { said = t }; else -> end } }
        final end"#;
    let models = format!("openai:http://{} --model big=openai:http://{}/v1#huge", small.address, large.address);
    assert_eq!(run(&Folder::with(&[("m.afsm", source)]), &models, "", &[]).answers()[1]["values"]["said"], "7 tokens");
    assert_eq!((small.requests().len(), &large.requests()[0].1["model"]), (1, &json!("huge")));
}

#[test]
fn a_bad_address_is_named_but_a_password_is_not() {
    for (model, told) in [("openai:nowhere", "`nowhere`"), ("openai:http://me:secret@127.0.0.1", "AFSMC_API_KEY")] {
        let output = run(&machine(CHOICES, ARMS), model, "", &[]);
        assert!(output.status == 2 && output.err.contains(told) && !output.err.contains("secret"), "{output:?}");
    }
}

/// A real server on a free port of loopback, which ends with the test.
struct Real(Child);

impl Real {
    fn start(address: &str, command: &mut Command, ready_at: &str) -> Self {
        let server = Self(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("the server is on PATH"));
        let is_ready = || -> std::io::Result<bool> {
            thread::sleep(Duration::from_millis(200));
            let (mut stream, mut status) = (TcpStream::connect(address)?, String::new());
            write!(stream, "GET {ready_at} HTTP/1.1\r\nHost: {address}\r\n\r\n")?;
            BufReader::new(stream).read_line(&mut status).map(|_| status.contains("200"))
        };
        assert!((0..300).any(|_| is_ready().unwrap_or(false)), "the server did not start");
        server
    }
}

impl Drop for Real {
    fn drop(&mut self) {
        // Unlike a kill, this lets Ollama end its own child.
        Command::new("kill").arg(self.0.id().to_string()).status().unwrap();
        self.0.wait().unwrap();
    }
}

fn free_address() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}

fn gguf() -> PathBuf {
    std::env::var_os("AFSMC_TEST_GGUF").expect("AFSMC_TEST_GGUF names a SmolLM2 from bench/convert.py").into()
}

fn answers_well(model: &str, variables: &[(&str, &str)]) {
    let choices = r#"choice card_lost "a lost card" like ["I lost my card", "my card was stolen"]
        choice card_late "a late card" like ["my card has not arrived", "still waiting for the card"]
        choice refund "money back" like ["I want a refund", "give me my money back"]"#;
    let lines = format!("I want my money back\nmy card has not arrived yet\n{}", "word ".repeat(3000));
    let output = run(&machine(choices, "refund -> idle"), model, &lines, variables);
    let answers = output.answers();
    assert_eq!([&answers[0]["input"]["choice"], &answers[1]["input"]["choice"]], ["refund", "card_late"]);
    let share = |name: &str| answers[1]["input"]["probabilities"][name].as_f64().unwrap();
    assert!(share("card_late") > share("card_lost") && share("card_lost") > 0.0, "their shared token is followed");
    assert!(answers[0]["input"]["reading"] == "calibrated" && (0.34..1.0).contains(&confidence(&answers[0])));
    assert_eq!(answers[2]["fallback"], "error", "too long a text is not cut short");
    let written = run(&machine("max_tokens 5", "text(t) -> idle"), model, "Hello", variables).answers().remove(0);
    assert!(!written["input"]["text"].as_str().unwrap().is_empty());
}

#[test]
#[ignore = "needs llama-server and AFSMC_TEST_GGUF"]
fn a_real_llama_server_answers() {
    let address = free_address();
    let mut command = Command::new("llama-server");
    command.args(["--host", "127.0.0.1", "--port", address.split_once(':').unwrap().1, "--chat-template", "chatml"]);
    let _server = Real::start(&address, command.args(["-c", "1024", "-np", "1", "-m"]).arg(gguf()), "/health");
    answers_well(&format!("openai:http://{address}"), &[]);
}

#[test]
#[ignore = "needs ollama and AFSMC_TEST_GGUF"]
fn a_real_ollama_answers() {
    let template =
        "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n";
    let recipe = format!("FROM {}\nPARAMETER num_ctx 1024\nTEMPLATE \"\"\"{template}\"\"\"", gguf().display());
    let (address, home) = (free_address(), Folder::with(&[("Modelfile", &recipe)]));
    let ollama = |arguments: &[&str]| {
        let mut command = Command::new("ollama");
        command.args(arguments).current_dir(home.0.path()).env("HOME", home.0.path());
        command.env("OLLAMA_HOST", &address).env("OLLAMA_NO_CLOUD", "1");
        command
    };
    let _server = Real::start(&address, &mut ollama(&["serve"]), "/api/tags");
    assert!(ollama(&["create", "smol"]).output().unwrap().status.success());
    answers_well("ollama:smol", &[("OLLAMA_HOST", &address)]);
}
