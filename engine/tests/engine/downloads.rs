//! Downloads from a mock of the Hugging Face hub on loopback.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex};

use afsmc_engine::{EngineError, Hub, LoadOptions, Model, Progress};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use serde_json::json;

use crate::loading::files;
use crate::tiny::Tiny;

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Fault {
    #[default]
    None,
    /// Sends at most so many bytes of the weights on a connection.
    Drops(usize),
    /// Sends the first half, whatever range is asked for.
    CutShort,
    Corrupt,
    Status(u16),
}

#[derive(Default)]
struct Server {
    fault: Fault,
    /// The head of each request so far.
    requests: Vec<String>,
}

struct Mock {
    tiny: Tiny,
    options: LoadOptions,
    server: Arc<Mutex<Server>>,
}

impl Mock {
    fn new() -> Self {
        let (tiny, server) = (Tiny::new(), Arc::new(Mutex::default()));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let (folder, shared) = (tiny.folder(), server.clone());
        std::thread::spawn(move || {
            listener.incoming().for_each(|stream| serve(&stream.unwrap(), &folder, &shared));
        });
        let cache = tiny.folder().with_file_name("hub");
        let hub = Hub { endpoint, cache, token: Some("secret".into()), offline: false };
        Self { options: LoadOptions { hub, ..tiny.options() }, tiny, server }
    }

    fn load(&self) -> Result<Model, EngineError> {
        Model::load("owner/tiny", &self.options, |_| {})
    }

    fn requests(&self, start: &str) -> usize {
        self.server.lock().unwrap().requests.iter().filter(|head| head.starts_with(start)).count()
    }
}

/// Like the hub, it sends small files to another path of its own, and the weights to a store.
fn serve(mut stream: &TcpStream, folder: &Path, server: &Mutex<Server>) {
    let lines = BufReader::new(stream).lines().map(Result::unwrap);
    let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
    let mut server = server.lock().unwrap();
    server.requests.push(head.clone());
    let path = head.split(' ').nth(1).unwrap();
    let name = path.rsplit('/').next().unwrap();
    let mut send = |status: u16, headers: String, body: &[u8]| {
        let start = format!("HTTP/1.1 {status} X\r\nconnection: close\r\nx-repo-commit: {COMMIT}\r\n{headers}\r\n\r\n");
        let body = if head.starts_with("HEAD") { &[] } else { body };
        stream.write_all(&[start.as_bytes(), body].concat()).unwrap();
    };
    let empty = "content-length: 0".to_owned();
    let mut body = match (server.fault, fs::read(folder.join(name))) {
        (Fault::Status(status), _) => return send(status, empty, &[]),
        (_, Err(_)) => return send(404, empty, &[]),
        (_, Ok(body)) => body,
    };
    let hex = |kind, bytes: &[u8]| -> String {
        digest(kind, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
    };
    let length = body.len();
    if path.starts_with("/small") {
        let id = hex(&SHA1_FOR_LEGACY_USE_ONLY, &[format!("blob {length}\0").as_bytes(), &body].concat());
        send(200, format!("content-length: {length}\r\netag: \"{id}\""), &body);
    } else if path.starts_with("/store") {
        body[length / 2] ^= u8::from(server.fault == Fault::Corrupt);
        let range = head.lines().find_map(|line| line.strip_prefix("range: bytes=")?.strip_suffix('-')?.parse().ok());
        let (start, end) = match (server.fault, range.unwrap_or(0)) {
            (Fault::CutShort, _) => (0, length / 2),
            (Fault::Drops(most), start) => (start, length.min(start + most)),
            (_, start) => (start, length),
        };
        send(if start > 0 { 206 } else { 200 }, format!("content-length: {}", length - start), &body[start..end]);
    } else if name.ends_with("safetensors") {
        let host = head.lines().find_map(|line| line.strip_prefix("host: ")).unwrap();
        let linked = format!("x-linked-etag: \"{}\"\r\nx-linked-size: {length}", hex(&SHA256, &body));
        send(302, format!("{empty}\r\nlocation: http://{host}/store/{name}\r\n{linked}"), &[]);
    } else {
        send(307, format!("{empty}\r\nlocation: /small/{name}"), &[]);
    }
}

#[test]
fn a_download_fills_the_usual_cache_and_is_not_repeated() {
    let mut mock = Mock::new();
    mock.options.hub.offline = true;
    assert!(matches!(mock.load(), Err(EngineError::Offline { .. })));
    assert_eq!(mock.requests(""), 0);

    mock.options.hub.offline = false;
    let mut reports = Vec::new();
    Model::load("owner/tiny", &mock.options, |progress| reports.push(progress)).unwrap();
    let Progress::Downloading { done: 0, total } = reports[0] else { panic!("{reports:?}") };
    assert!(reports.contains(&Progress::Downloading { done: total, total }));
    let root = mock.options.hub.cache.join("models--owner--tiny");
    assert_eq!(fs::read_to_string(root.join("refs/main")).unwrap(), COMMIT);
    for file in files(&mock.tiny.folder()) {
        let copy = root.join("snapshots").join(COMMIT).join(file.file_name().unwrap());
        assert!(fs::read(copy).unwrap() == fs::read(file).unwrap());
    }
    for head in &mock.server.lock().unwrap().requests {
        assert_eq!(head.contains("Bearer secret"), !head.contains(" /store"), "{head}");
    }

    let before = mock.requests("");
    mock.load().unwrap();
    assert_eq!(mock.requests(""), before);
}

#[test]
fn a_failed_download_leaves_no_part_of_a_file_and_can_be_retried() {
    let mock = Mock::new();
    for (fault, expected) in [
        (Fault::Status(401), "does not offer owner/tiny (HTTP 401)"),
        (Fault::Status(404), "does not offer owner/tiny (HTTP 404)"),
        (Fault::Status(503), "503"),
        (Fault::CutShort, "could not download"),
        (Fault::Corrupt, "checksum"),
    ] {
        mock.server.lock().unwrap().fault = fault;
        let error = mock.load().err().expect(expected).to_string();
        assert!(error.contains(expected), "{fault:?}: {error}");
        for file in
            files(&mock.options.hub.cache).into_iter().filter(|file| file.extension().is_none_or(|end| end != "draft"))
        {
            assert!(fs::metadata(&file).unwrap().len() < 10_000, "{fault:?} left {file:?}");
        }
    }
    mock.server.lock().unwrap().fault = Fault::None;
    mock.load().unwrap();
}

#[test]
fn a_broken_transfer_goes_on_where_it_stopped() {
    let ranged = |mock: &Mock| {
        mock.server
            .lock()
            .unwrap()
            .requests
            .iter()
            .filter(|head| head.contains("GET /store") && head.contains("range: "))
            .count()
    };
    let mock = Mock::new();
    let length = fs::metadata(mock.tiny.folder().join("model.safetensors")).unwrap().len() as usize;
    mock.server.lock().unwrap().fault = Fault::Drops(length / 8 + 1);
    mock.load().unwrap();
    assert_eq!((mock.requests("GET /store"), ranged(&mock)), (8, 7));

    // What an earlier run has left is used, unless it proves to be wrong.
    let blobs = files(&mock.options.hub.cache.join("models--owner--tiny/blobs"));
    let blob = blobs.iter().find(|blob| blob.metadata().unwrap().len() == length as u64).unwrap();
    for (flip, expected) in [(0, (1, 1)), (1, (2, 1))] {
        *mock.server.lock().unwrap() = Server::default();
        let mut start = fs::read(blob).unwrap()[..length / 2].to_vec();
        start[100] ^= flip;
        fs::remove_file(blob).and_then(|()| fs::write(blob.with_extension("draft"), start)).unwrap();
        mock.load().unwrap();
        assert_eq!((mock.requests("GET /store"), ranged(&mock)), expected);
    }
}

#[test]
fn a_cached_copy_that_lacks_its_template_is_completed() {
    let mut mock = Mock::new();
    mock.tiny.set("tokenizer_config.json", "chat_template", json!(null));
    fs::write(mock.tiny.folder().join("chat_template.jinja"), "{{ messages[0].content }}").unwrap();
    mock.load().unwrap();
    let template =
        mock.options.hub.cache.join("models--owner--tiny/snapshots").join(COMMIT).join("chat_template.jinja");
    fs::remove_file(&template).unwrap();
    mock.options.hub.offline = true;
    assert!(mock.load().err().unwrap().to_string().contains("no chat template"));
    mock.options.hub.offline = false;
    mock.load().unwrap();
    assert!(template.exists() && mock.requests("GET /store") == 1);
}

#[test]
fn loads_at_the_same_time_download_once() {
    let mock = Mock::new();
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| mock.load().unwrap());
        }
    });
    assert_eq!(mock.requests("GET /store"), 1);
}

#[test]
fn nothing_large_is_fetched_for_a_model_that_cannot_run() {
    let mock = Mock::new();
    for spec in ["../up", "./no/such/folder", "a b", ""] {
        let error = Model::load(spec, &mock.options, |_| {}).err();
        assert!(matches!(error, Some(EngineError::UnknownModel(_))), "{spec}");
    }
    assert_eq!(mock.requests(""), 0);
    mock.tiny.set("config.json", "model_type", json!("gpt2"));
    assert!(matches!(mock.load(), Err(EngineError::Unsupported(_))));
    assert_eq!([mock.requests("GET /small"), mock.requests("GET /store")], [1, 0]);
}
