//! `afsmc view`: its requests, and its page in a browser.

use crate::hosting::http::exchange;
use crate::support::{Folder, command, files, read, root};
use serde_json::{Value as Json, json};
use std::io::{BufRead, BufReader};
use std::process::{Child, Command};

const END: u64 = u32::MAX as u64;

struct Server {
    child: Child,
    address: String,
}

impl Server {
    fn start(folder: &Folder, arguments: &str, token: Option<&str>) -> Self {
        let mut view = command(folder.0.path(), &format!("view m.afsm --max-states 100 {arguments}"));
        let mut child = view.env_remove("AFSMC_TOKEN").envs(token.map(|token| ("AFSMC_TOKEN", token))).spawn().unwrap();
        let address = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        Self { child, address: address.trim_start_matches("http://").into() }
    }

    fn try_post(&self, name: &str, body: Json) -> Result<Json, String> {
        let (status, reply) = exchange(&self.address, &format!("POST /api/{name}"), &[], &body.to_string()).unwrap();
        if status == 200 { Ok(reply.parse().unwrap()) } else { Err(reply) }
    }

    fn post(&self, name: &str, body: Json) -> Json {
        self.try_post(name, body).unwrap()
    }

    fn send(&self, at: u64, line: Json) -> Json {
        self.post("send", json!({"at": at, "lines": [line.to_string()]}))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}

const TICKER: &str = "machine m\nevent mark\npub var ticks = 0\npub var marked = 0
    state a { after 1s -> a { ticks = ticks + 1 }; on mark { marked = ticks } }";

fn values(moment: &Json) -> Vec<&str> {
    moment["values"].as_array().unwrap().iter().map(|own| own["value"].as_str().unwrap()).collect()
}

#[test]
fn any_step_can_be_gone_back_to_and_on_from_even_inside_a_wait() {
    let folder = Folder::with(&[("m.afsm", TICKER)]);
    let server = Server::start(&folder, "--model none", None);
    (0..5).for_each(|_| drop(server.send(END, json!({"wait": "700s"}))));
    for (at, ticks) in [(0, "0"), (701, "700"), (1402, "1400"), (1403, "1401"), (3505, "3500")] {
        assert_eq!(values(&server.post("moment", json!({"at": at}))), [ticks, "0"], "step {at}");
    }
    let branched = server.send(1500, json!({"event": "mark"}));
    assert_eq!(
        (values(&branched), &branched["time"], &branched["last"]),
        (vec!["1498", "1498"], &json!("1498s"), &json!(1502))
    );
    assert_eq!(values(&server.post("undo", json!({}))), ["3500", "0"]);

    let stopped = server.send(0, json!({"wait": "1000d"}));
    assert_eq!(values(&stopped), ["10000", "0"]);
    assert!(stopped["notice"].as_str().unwrap().contains("stopped early"));
    assert!(server.try_post("send", json!({"at": END, "lines": ["{"]})).unwrap_err().contains("not a JSON object"));
}

#[test]
fn a_copy_of_a_stored_run_keeps_its_replies_although_its_calls_have_other_ids() {
    let source = "machine m\nevent ping, go\nop fetch() -> int\npub var got_back = 0\non ping { }
        state a { on go -> b }\nstate b { call fetch() { ok(n) -> a { got_back = n }; else -> a } }";
    let folder = Folder::with(&[("m.afsm", source)]);
    let lines = [
        json!({"event": "ping", "k": "c"}),
        json!({"wait": "1s"}),
        json!({"event": "go", "k": "c"}),
        json!({"reply": "2.0", "value": 7, "k": "c"}),
    ];
    assert_eq!(
        folder
            .afsmc("run m.afsm --key k --store s.db --clock virtual", &lines.map(|line| format!("{line}\n")).concat())
            .status,
        0
    );
    let copy = Server::start(&folder, "--model none --store s.db", None)
        .post("copy", json!({"at": 3, "stored": {"key": "c"}}));
    assert_eq!((values(&copy)[0], &copy["notice"]), ("7", &Json::Null));
}

/// The line that a form sends, with some value in each of its boxes.
fn filled(mut line: Json, fields: &Json, random: &mut fastrand::Rng) -> Json {
    for field in fields.as_array().unwrap() {
        let first = field["first"].as_str().unwrap();
        line[field["name"].as_str().unwrap()] = match field["kind"].as_str().unwrap() {
            "enum" => random.choice(field["options"].as_array().unwrap()).unwrap().clone(),
            "bool" => random.bool().into(),
            "text" if field["type"] == "text" => "a \"{quoted}\"\nline \\ é".into(),
            "text" => first.into(),
            _ => first.parse().unwrap(),
        };
    }
    line
}

#[test]
fn a_random_run_of_every_example_is_saved_as_a_test_that_passes() {
    for path in [files("examples", "afsm"), files("tests/view", "afsm")].concat() {
        let folder = Folder::with(&[("m.afsm", &read(&path))]);
        for entry in path.parent().unwrap().read_dir().unwrap().flatten().filter(|entry| entry.path().is_file()) {
            folder.write(&entry.file_name().to_string_lossy(), std::fs::read(entry.path()).unwrap());
        }
        let arguments = if path.ends_with("robot.afsm") { "--set llm=true" } else { "--model none" };
        let server = Server::start(&folder, arguments, None);
        let events = server.post("document", json!({}))["machine"]["events"].clone();
        for seed in 0..3 {
            let (random, mut moment) = (&mut fastrand::Rng::with_seed(seed), server.post("moment", json!({"at": 0})));
            for _ in 0..40 {
                let (request, event) =
                    (random.choice(moment["requests"].as_array().unwrap()), random.choice(events.as_array().unwrap()));
                let line = match (request, event, random.usize(..8)) {
                    (Some(open), _, choice @ 0..5) => {
                        let mut line = json!({open["kind"].as_str().unwrap(): open["name"], "state": open["state"]});
                        if choice > 0 {
                            filled(line, &open["fields"], random)
                        } else {
                            line["error"] = "down".into();
                            line
                        }
                    }
                    (_, Some(event), 0..7) => filled(json!({"event": event["name"]}), &event["fields"], random),
                    _ => json!({"wait": moment["timers"][0]["left"].as_str().unwrap_or("1s")}),
                };
                moment = server.send(moment["at"].as_u64().unwrap(), line);
            }
            server.post("test", json!({"at": END, "name": format!("a \"{{run}}\" {seed}"), "append": true}));
        }
        let again = server.try_post("test", json!({"at": END, "name": "a \"{run}\" 0", "append": true}));
        assert!(again.unwrap_err().contains("already has a test"));
        let tested = folder.afsmc("test m.afsm", "");
        assert!(tested.status == 0 && tested.out.contains("a \"{run}\" 2"), "{path:?}: {}{}", tested.out, tested.err);
    }
}

#[test]
fn other_sites_and_strangers_are_refused() {
    let folder = Folder::with(&[("m.afsm", TICKER)]);
    let status =
        |server: &Server, request, headers: &[&str]| exchange(&server.address, request, headers, "{}").unwrap().0;
    let open = Server::start(&folder, "--model none", None);
    assert_eq!(status(&open, "POST /api/document", &[]), 200);
    assert_eq!(status(&open, "POST /api/document", &["Origin: http://example.com"]), 403);
    assert_eq!(status(&open, "GET /", &["Host: example.com"]), 403);
    assert_eq!(status(&open, "POST /api/send", &[]), 400);

    let closed = Server::start(&folder, "--model none", Some("secret"));
    assert_eq!([status(&closed, "GET /", &[]), status(&closed, "POST /api/document", &[])], [200, 401]);
    assert_eq!(status(&closed, "GET /page/../api/document", &[]), 404);
    assert_eq!(status(&closed, "POST /api/document", &["Authorization: Bearer secret"]), 200);
    for arguments in ["view missing.afsm", "view m.afsm --store missing.store"] {
        assert_eq!(folder.afsmc(arguments, "").status, 2, "{arguments}");
    }
}

#[test]
#[ignore = "needs Chromium, Node.js, and `npm install --prefix tests`"]
fn the_page_works_in_chromium() {
    let mut node = Command::new("node");
    node.arg(root().join("tests/view/page.test.js"))
        .env("AFSMC", env!("CARGO_BIN_EXE_afsmc"))
        .env_remove("AFSMC_TOKEN");
    let output = node.output().unwrap();
    assert!(
        output.status.success(),
        "{}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
}
