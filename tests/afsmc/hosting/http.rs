//! `afsmc host`, through a socket.

use super::keys::DESK;
use super::{Live, machine, story, succeed};
use crate::support::{Folder, afsmc_with, column, command};
use serde_json::{Value as Json, json};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

const HOST: &str = "host m.afsm --store s --model none --listen 127.0.0.1:0";
const COUNTER: &str =
    "machine m\nevent add(n: int, pad: text = \"\")\npub var total = 0\non add { total = total + add.n }";

pub(super) struct Server {
    process: Live,
    address: String,
}

/// A reply's status and its body.
type Reply = (u16, String);

impl Server {
    pub(super) fn start(folder: &Folder, more: &[&str], token: Option<&str>) -> Self {
        let mut host = command(folder.0.path(), HOST);
        host.args(more).env_remove("AFSMC_TOKEN").envs(token.map(|token| ("AFSMC_TOKEN", token)));
        let mut child = host.spawn().unwrap();
        let (mut out, mut address) = (BufReader::new(child.stdout.take().unwrap()), String::new());
        out.read_line(&mut address).unwrap();
        let address = address
            .trim()
            .strip_prefix("http://")
            .unwrap_or_else(|| panic!("{:?}", io::read_to_string(child.stderr.take().unwrap())));
        Self { address: address.into(), process: Live { child, out } }
    }

    fn ask(&self, request: &str, headers: &[&str], body: &str) -> Reply {
        exchange(&self.address, request, headers, body).unwrap()
    }

    pub(super) fn json(&self, request: &str, body: &str) -> Json {
        let (status, body) = self.ask(request, &[], body);
        assert_eq!(status, 200, "{request}: {body}");
        body.parse().unwrap()
    }

    /// The ids and the records of a stream.
    fn follow(&self, path: &str, headers: &[&str]) -> impl Iterator<Item = (String, Json)> + use<> {
        let stream = send(&self.address, &format!("GET {path}"), headers, "").unwrap();
        let (mut lines, mut id) = (BufReader::new(stream).lines().map_while(Result::ok), String::new());
        assert!(lines.next().unwrap().contains("200"));
        lines.filter_map(move |line| {
            id = line.strip_prefix("id: ").unwrap_or(&id).into();
            Some((id.clone(), line.strip_prefix("data: ")?.parse().unwrap()))
        })
    }
}

fn send(address: &str, request: &str, headers: &[&str], body: &str) -> io::Result<TcpStream> {
    let mut stream = TcpStream::connect(address)?;
    let host = if headers.iter().any(|header| header.starts_with("Host")) {
        String::new()
    } else {
        format!("Host: {address}\r\n")
    };
    let headers = String::from_iter(headers.iter().map(|header| format!("{header}\r\n")));
    // In this version a reply has no chunks, and ends with its connection.
    stream.write_all(
        format!("{request} HTTP/1.0\r\n{host}{headers}Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes(),
    )?;
    Ok(stream)
}

pub(crate) fn exchange(address: &str, request: &str, headers: &[&str], body: &str) -> io::Result<Reply> {
    let reply = io::read_to_string(send(address, request, headers, body)?)?;
    let (head, body) = reply.split_once("\r\n\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
    Ok((head[9..12].parse().unwrap(), body.into()))
}

fn say(text: &str) -> String {
    json!({"event": "say", "text": text}).to_string()
}

fn add(n: usize) -> String {
    json!({"event": "add", "n": n}).to_string()
}

#[test]
fn runs_are_sent_to_read_listed_and_erased_and_keys_stay_text() {
    let (folder, odd) = (machine(DESK), "/runs/a%2Fb%20%22%C3%A9%27%0A%3F");
    let mut server = Server::start(&folder, &[], None);
    let records = server.json(&format!("POST {odd}"), &say("xylophone"))["records"].clone();
    assert_eq!((story(records.as_array().unwrap()).as_str(), &records[1]["key"]), ("start say", &json!("a/b \"é'\n?")));
    assert_eq!(server.json(&format!("GET {odd}/records"), "")["records"], records);
    assert_eq!(server.json(&format!("GET {odd}"), "")["values"], json!({"said": 1}));
    let found = server.json(&format!("POST {odd}"), r#"{"event": "find", "text": "xylophone"}"#);
    assert_eq!(story(found["records"].as_array().unwrap()), "find recalled");
    ["b", "c", "d"].iter().for_each(|key| drop(server.json(&format!("POST /runs/{key}"), &say("hello"))));
    server.json("POST /runs/c", r#"{"event": "bye"}"#);

    let (mut next, mut keys) = (json!("/runs?in=open&limit=1"), Vec::new());
    while let Some(path) = next.as_str() {
        let page = server.json(&format!("GET {path}"), "");
        keys.push(column(page["runs"].as_array().unwrap(), "key"));
        next = page["next"].clone();
    }
    assert_eq!(json!(keys), json!([["a/b \"é'\n?"], ["b"], ["d"]]));
    assert_eq!(server.json("GET /runs?idle=1d", "")["runs"], json!([]));
    assert_eq!(server.json("GET /runs/c/records?limit=2", "")["next"], "/runs/c/records?from=2&limit=2");

    assert_eq!([odd, odd].map(|path| server.ask(&format!("DELETE {path}"), &[], "").0), [204, 404]);
    assert!(!folder.shell("cat s* | grep -aq ylophon").status.success());
    let metrics = server.ask("GET /metrics", &[], "").1;
    assert!(
        ["\nafsmc_runs 3\n", "\nafsmc_steps_total 11\n", "{status=\"404\"} 1\n"]
            .iter()
            .all(|line| metrics.contains(line)),
        "{metrics}"
    );
    let schemas = &server.json("GET /openapi.json", "")["components"]["schemas"];
    assert_eq!(
        json!([schemas["event.say"]["required"], schemas["Values"]["properties"]["said"]["type"]]),
        json!([["event", "text"], "integer"])
    );

    server.process.signal("TERM");
    assert_eq!((server.process.end().1, &folder.shell("echo s*").stdout[..]), (Some(0), &b"s\n"[..]));
    assert_eq!(folder.afsmc("replay m.afsm --store s", "").status, 0);
}

#[test]
fn what_is_wrong_with_a_request_is_named_and_changes_nothing() {
    let folder = machine(COUNTER);
    let server = Server::start(&folder, &[], None);
    server.json("POST /runs/a", &add(1));
    // It has sent half a request, and holds up nobody.
    let mut slow = TcpStream::connect(&server.address).unwrap();
    slow.write_all(
        b"POST /runs/a HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{\"event\": \"add\", \"n\": 1}",
    )
    .unwrap();
    let (huge, long) = (
        json!({"event": "add", "n": 1, "pad": "x".repeat(17 << 20)}).to_string(),
        format!("POST /runs/{}", "k".repeat(2_000)),
    );
    for (request, body, status, flaw) in [
        ("POST /runs/a", "{\"event\": ", 422, "not a JSON object"),
        ("POST /runs/a", r#"{"event": "add", "n": "one"}"#, 422, "`add.n` must be a whole number"),
        ("POST /runs/new", r#"{"event": "ad"}"#, 422, "unknown event"),
        ("POST /runs/a", r#"{"wait": "1d"}"#, 422, "real clock"),
        ("POST /runs/a", &huge, 413, "16 MiB"),
        (&long, &add(1), 422, "1024 bytes"),
        ("POST /runs/%FF", &add(1), 400, "UTF-8"),
        ("GET /runs/new", "", 404, "no run"),
        ("GET /runs/new/records", "", 404, "no run"),
        ("GET /runs?in=nowhere", "", 400, "no state `nowhere`"),
        ("GET /runs?idle=soon", "", 400, "`idle`"),
        ("GET /runs?state=s", "", 400, "unknown field"),
        ("PUT /runs/a", "", 405, "method"),
        ("GET /", "", 404, "no such path"),
    ] {
        let (got, reply) = server.ask(request, &[], body);
        assert!(
            got == status && reply.parse::<Json>().unwrap()["error"].as_str().unwrap().contains(flaw),
            "{got} {reply}"
        );
    }
    slow.shutdown(std::net::Shutdown::Write).unwrap();
    let _ = slow.read_to_end(&mut Vec::new());
    assert_eq!(
        server.json("GET /runs", "")["runs"].as_array().map(|runs| column(runs, "values")),
        Some(json!([{"total": 1}]))
    );
}

#[test]
fn it_is_closed_to_strangers() {
    let folder = machine(COUNTER);
    let server = Server::start(&folder, &[], None);
    let own = format!("Origin: http://{}", server.address);
    for (header, status) in [
        ("Origin: https://example.com", 403),
        ("Origin: http://localhost:1", 403),
        ("Origin: null", 403),
        ("Host: example.com", 403),
        ("Host: 127.0.0.1.example.com", 403),
        ("Sec-Fetch-Site: cross-site", 403),
        ("Host: localhost:80", 200),
        (&own, 200),
    ] {
        assert_eq!(server.ask("POST /runs/a", &[header], &add(1)).0, status, "{header}");
    }
    assert_eq!(server.json("GET /runs/a", "")["values"]["total"], 2);
    drop(server);

    let server = Server::start(&folder, &[], Some("secret"));
    for request in
        ["GET /runs/a", "GET /metrics", "GET /openapi.json", "GET /records?last=0", "DELETE /runs/a", "GET /nothing"]
    {
        assert_eq!(
            [&[][..], &["Authorization: Bearer secre"]].map(|headers| server.ask(request, headers, "").0),
            [401; 2]
        );
    }
    assert_eq!(
        [
            server.ask("GET /healthz", &[], "").0,
            server.ask("GET /runs/a", &["Authorization: bearer secret", "Host: example.com"], "").0
        ],
        [200; 2]
    );
    let exposed = folder.shell(&format!("unset AFSMC_TOKEN; afsmc {}", HOST.replace("127.0.0.1", "0.0.0.0")));
    assert!(exposed.status.code() == Some(2) && String::from_utf8_lossy(&exposed.stderr).contains("needs a token"));
    assert!(afsmc_with(folder.0.path(), HOST, "", &[("AFSMC_TOKEN", "")]).err.contains("empty"));
}

#[test]
fn a_stream_of_records_follows_timers_resumes_by_its_id_and_ends_with_the_host() {
    let folder = machine("machine m\nevent go\nstate a { on go -> b }\nstate b { after 30ms -> a }");
    let mut server = Server::start(&folder, &[], None);
    server.json("POST /runs/a", r#"{"event": "go"}"#);
    let (mut all, mut own) =
        (server.follow("/records", &[]), server.follow("/runs/a/records", &["Accept: text/event-stream"]));
    let (ids, records): (Vec<_>, Vec<_>) = all.by_ref().take(3).unzip();
    assert_eq!(
        (story(&records).as_str(), Vec::from_iter(own.by_ref().take(3).map(|(id, _)| id))),
        ("start go timer", ids.clone())
    );
    let mut resumed = server.follow("/records", &[&format!("Last-Event-ID: {}", ids[1])]);
    server.json("POST /runs/b", r#"{"event": "go"}"#);
    assert_eq!(Vec::from_iter(resumed.by_ref().take(4).map(|(_, record)| record["key"].clone())), ["a", "b", "b", "b"]);
    server.process.signal("INT");
    assert_eq!((own.count(), resumed.count(), server.process.end().1), (0, 0, Some(0)));
}

/// A server that gives each request to the test, and replies as `reply` says.
pub(super) fn mock(reply: impl Fn(&str, Json) -> Option<(u16, String)> + Send + Sync + 'static) -> String {
    let (socket, reply) = (TcpListener::bind("127.0.0.1:0").unwrap(), std::sync::Arc::new(reply));
    let address = format!("http://{}/hook", socket.local_addr().unwrap());
    let serve = move |stream: TcpStream| {
        let reply = reply.clone();
        std::thread::spawn(move || {
            let mut reader = BufReader::new(&stream);
            let head =
                Vec::from_iter(reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
            let header = |name: &str| {
                head.iter()
                    .find_map(|line| line.split_once(": ").filter(|(own, _)| own.eq_ignore_ascii_case(name)))
                    .map(|(_, value)| value)
            };
            let mut body = vec![0; header("content-length")?.parse().unwrap()];
            reader.read_exact(&mut body).ok()?;
            let (status, body) = reply(header("idempotency-key").unwrap(), serde_json::from_slice(&body).unwrap())?;
            write!(&stream, "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())
                .ok()
        });
    };
    std::thread::spawn(move || socket.incoming().map_while(Result::ok).for_each(serve));
    address
}

#[test]
fn an_op_is_posted_to_its_address_by_host_and_by_run() {
    let folder = machine("machine m\nevent go(n: int)\nop work(n: int)\non go { do work(go.n) }\non error { }");
    let (posts, posted) = mpsc::channel();
    let address = mock(move |token, op| {
        posts.send(json!([token, op])).unwrap();
        [Some((204, String::new())), Some((500, "no room".into())), Some((302, String::new())), None]
            [op["args"]["n"].as_u64()? as usize]
            .clone()
    });
    let server = Server::start(&folder, &["--op", &format!("work={address}")], None);
    server.json("POST /runs/a%20%0D%0A", r#"{"event": "go", "n": 0}"#);
    assert_eq!(
        posted.recv().unwrap(),
        json!(["a%20%0D%0A/1.0", {"key": "a \r\n", "id": "1.0", "op": "work", "args": {"n": 0}}])
    );

    let records = succeed(
        &folder,
        &format!("run m.afsm --clock virtual --format json --op work={address}"),
        "send go(0)\nsend go(1)\nsend go(2)\nsend go(3)",
    );
    assert_eq!(
        (story(&records).as_str(), &posted.recv().unwrap()[0]),
        ("start go go error go error go error", &json!("1.0"))
    );
    let reasons = super::fields(&records, "error", "reason");
    assert_eq!(
        reasons[..2],
        ["`work` failed: its server answered 500: no room", "`work` failed: its server answered 302"]
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_named_loses_nothing_and_the_timers_fire_once_there_is_room() {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
    let folder =
        machine(&format!("{COUNTER}\nevent arm\nstate a {{ on arm -> b }}\nstate b {{ after 400ms -> c }}\nstate c"));
    let server = Server::start(&folder, &[], None);
    let limit_files = |current| {
        prlimit(
            Some(Pid::from_child(&server.process.child)),
            Resource::Fsize,
            Rlimit { current, ..getrlimit(Resource::Fsize) },
        )
        .unwrap()
    };
    server.json("POST /runs/a", r#"{"event": "arm"}"#);
    let room = limit_files(Some(1)).current;
    for _ in 0..3 {
        let (status, reply) = server.ask("POST /runs/a", &["Idempotency-Key: 1"], &add(5));
        assert!(status == 503 && reply.contains("disk is full"), "{reply}");
    }
    assert_eq!(server.json("GET /runs/a", "")["values"]["total"], 0);
    limit_files(room);
    while server.ask("POST /runs/a", &["Idempotency-Key: 1"], &add(5)).0 != 200 {}
    let records = Vec::from_iter(server.follow("/records", &[]).take(4).map(|(_, record)| record));
    assert_eq!((story(&records).as_str(), &records[3]["values"]["total"]), ("start arm timer add", &json!(5)));
    assert_eq!(folder.afsmc("replay m.afsm --store s", "").status, 0);
}

#[test]
fn nothing_that_was_acknowledged_is_lost_to_a_kill_and_nothing_is_applied_twice() {
    const KILLS: usize = 100;
    const CLIENTS: usize = 50;
    let (folder, mut random, is_done) = (machine(COUNTER), fastrand::Rng::with_seed(1), AtomicBool::new(false));
    // A host's port is used only under this lock's eye, since another test may get it once the host is gone.
    let address = Mutex::new(None::<String>);
    let client = |client: usize| {
        let mut acknowledged = Vec::new();
        while !is_done.load(Ordering::Relaxed) {
            let n = acknowledged.len() * CLIENTS + client;
            let reply = loop {
                let stream = address.lock().unwrap().as_deref().map(|address| {
                    send(address, &format!("POST /runs/{}", n % 7), &[&format!("Idempotency-Key: {n}")], &add(n))
                });
                let reply = stream.and_then(|stream| io::read_to_string(stream.ok()?).ok()).unwrap_or_default();
                match reply.split_once("\r\n\r\n").and_then(|(_, body)| body.parse::<Json>().ok()) {
                    Some(reply) => break reply,
                    None => std::thread::sleep(Duration::from_millis(5)),
                }
            };
            acknowledged.push(reply["records"].as_array().unwrap().last().unwrap().clone());
        }
        acknowledged
    };
    let mut acknowledged = std::thread::scope(|scope| {
        let (clients, mut server) =
            (Vec::from_iter((0..CLIENTS).map(|number| scope.spawn(move || client(number)))), None);
        for _ in 0..=KILLS {
            *address.lock().unwrap() = None;
            drop(server.take());
            *address.lock().unwrap() = Some(server.insert(Server::start(&folder, &[], None)).address.clone());
            std::thread::sleep(Duration::from_micros(random.u64(3_000..25_000)));
        }
        is_done.store(true, Ordering::Relaxed);
        Vec::from_iter(clients.into_iter().flat_map(|client| client.join().unwrap()))
    });
    let mut stored = succeed(&folder, "log s --format json", "");
    stored.retain(|record| record["step"] != 0);
    [&mut acknowledged, &mut stored]
        .into_iter()
        .for_each(|records| records.sort_by_key(|record| record["input"]["n"].as_u64()));
    assert!(
        stored == acknowledged && stored.len() > CLIENTS,
        "{} stored, {} acknowledged",
        stored.len(),
        acknowledged.len()
    );
    assert_eq!(folder.afsmc("replay m.afsm --store s", "").status, 0);
}

#[test]
fn the_same_inputs_give_the_same_states_through_the_command_and_http() {
    let (folder, mut random) = (machine(DESK), fastrand::Rng::with_seed(2));
    let (server, mut lines) = (Server::start(&folder, &[], None), String::new());
    for _ in 0..80 {
        let event = *random.choice(&["say", "say", "say", "say", "find", "find", "bye"]).unwrap();
        let (key, mut line) = (random.usize(..12), if event == "bye" { json!({}) } else { json!({"text": "word"}) });
        line["event"] = event.into();
        server.json(&format!("POST /runs/{key}"), &line.to_string());
        line["who"] = key.into();
        lines += &format!("{line}\n");
    }
    succeed(&folder, "run m.afsm --key who --store other --format json", &lines);
    let [through_http, through_run] = ["s", "other"].map(|store| {
        let runs = succeed(&folder, &format!("runs {store} --format json"), "");
        ["key", "step", "states", "values"].map(|field| column(&runs, field))
    });
    assert_eq!(through_http, through_run);
}
