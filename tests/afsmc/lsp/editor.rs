//! Plays an editor's part against the real `afsmc lsp`.

use crate::support::{Folder, command, read};
use serde_json::{Value as Json, json};
use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::Child;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

/// The workspace's folder, as it is on disk and in a URI.
const FOLDER: [&str; 2] = ["my machinés", "my%20machin%C3%A9s"];

pub(super) struct Editor {
    folder: Folder,
    server: Child,
    messages: Receiver<Json>,
    requests: u32,
    /// The open files, by name.
    texts: HashMap<String, String>,
    /// The latest diagnostics, by URI.
    diagnostics: HashMap<String, Json>,
    /// How each proof has ended.
    verdicts: Vec<String>,
    proofs_begun: usize,
}

impl Editor {
    /// A server that has not been initialised.
    pub(super) fn spawn(files: &[(&str, &str)]) -> Self {
        let folder = Folder::with(&[]);
        files.iter().for_each(|(name, text)| folder.write(&format!("{}/{name}", FOLDER[0]), text));
        let mut server =
            command(folder.0.path(), "lsp --stdio").stderr(std::process::Stdio::inherit()).spawn().unwrap();
        let (mut output, (sender, messages)) = (BufReader::new(server.stdout.take().unwrap()), channel());
        std::thread::spawn(move || {
            let mut header = String::new();
            while output.read_line(&mut header).unwrap() > 0 {
                let length: usize = header.strip_prefix("Content-Length: ").unwrap().trim().parse().unwrap();
                let mut body = vec![0; length + 2];
                output.read_exact(&mut body).unwrap();
                _ = sender.send(serde_json::from_slice(&body).unwrap());
                header.clear();
            }
        });
        let (texts, diagnostics, verdicts) = Default::default();
        Self { folder, server, messages, requests: 0, texts, diagnostics, verdicts, proofs_begun: 0 }
    }

    /// A server on a workspace with these files, of which the first is open.
    pub(super) fn with(files: &[(&str, &str)]) -> Self {
        let mut editor = Self::spawn(files);
        let capabilities = json!({"window": {"workDoneProgress": true}});
        editor.request("initialize", json!({"rootUri": editor.uri(""), "capabilities": capabilities})).unwrap();
        editor.notify("initialized", json!({}));
        editor.open(files[0].0);
        editor
    }

    pub(super) fn uri(&self, name: &str) -> String {
        format!("file://{}/{}/{name}", self.folder.0.path().canonicalize().unwrap().display(), FOLDER[1])
    }

    pub(super) fn write(&self, name: &str, text: &str) {
        self.folder.write(&format!("{}/{name}", FOLDER[0]), text);
    }

    pub(super) fn text(&self, name: &str) -> String {
        self.texts.get(name).cloned().unwrap_or_else(|| read(self.folder.0.path().join(FOLDER[0]).join(name)))
    }

    pub(super) fn send_bytes(&mut self, bytes: &[u8]) {
        self.server.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    pub(super) fn send(&mut self, body: &str) {
        self.send_bytes(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes());
    }

    pub(super) fn notify(&mut self, method: &str, params: Json) {
        self.send(&json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
    }

    /// The result, or the error.
    pub(super) fn request(&mut self, method: &str, params: Json) -> Result<Json, Json> {
        self.requests += 1;
        self.send(&json!({"jsonrpc": "2.0", "id": self.requests, "method": method, "params": params}).to_string());
        let response = self.response();
        assert_eq!(response["id"], self.requests, "{response}");
        response.get("result").cloned().ok_or_else(|| response["error"].clone())
    }

    pub(super) fn response(&mut self) -> Json {
        std::iter::repeat_with(|| self.receive()).find(|message| message.get("method").is_none()).unwrap()
    }

    fn receive(&mut self) -> Json {
        let message = self.messages.recv_timeout(Duration::from_secs(120)).expect("the server is silent");
        let params = &message["params"];
        if message["method"] == "textDocument/publishDiagnostics" {
            self.diagnostics.insert(params["uri"].as_str().unwrap().into(), params["diagnostics"].clone());
        }
        self.proofs_begun += usize::from(params["value"]["kind"] == "begin");
        self.verdicts.extend(params["value"]["message"].as_str().map(String::from));
        message
    }

    pub(super) fn open(&mut self, name: &str) {
        let text = self.text(name);
        let item = json!({"uri": self.uri(name), "languageId": "afsm", "version": 0, "text": text});
        self.notify("textDocument/didOpen", json!({"textDocument": item}));
        self.texts.insert(name.into(), text);
    }

    pub(super) fn change(&mut self, name: &str, text: &str) {
        let document = json!({"uri": self.uri(name), "version": self.requests});
        self.notify("textDocument/didChange", json!({"textDocument": document, "contentChanges": [{"text": text}]}));
        self.texts.insert(name.into(), text.into());
    }

    pub(super) fn save(&mut self, name: &str) {
        self.write(name, &self.text(name));
        self.notify("textDocument/didSave", json!({"textDocument": {"uri": self.uri(name)}}));
    }

    pub(super) fn ask_at(&mut self, method: &str, name: &str, offset: usize, mut params: Json) -> Result<Json, Json> {
        let before = &self.text(name)[..offset];
        let character = before.rsplit('\n').next().unwrap().encode_utf16().count();
        params["textDocument"] = json!({"uri": self.uri(name)});
        params["position"] = json!({"line": before.matches('\n').count(), "character": character});
        self.request(&format!("textDocument/{method}"), params)
    }

    /// Asks about the place that `|` marks in a piece of the file.
    pub(super) fn ask(&mut self, method: &str, name: &str, place: &str, params: Json) -> Result<Json, Json> {
        let start = self.text(name).find(&place.replace('|', "")).unwrap_or_else(|| panic!("{name} has no {place}"));
        self.ask_at(method, name, start + place.find('|').unwrap_or(0), params)
    }

    /// Waits until the server has dealt with all that was sent.
    fn catch_up(&mut self) {
        self.request(
            "textDocument/hover",
            json!({"textDocument": {"uri": ""}, "position": {"line": 0, "character": 0}}),
        )
        .unwrap();
    }

    /// Waits for the proofs that are under way, and gives how all have ended since the last call.
    pub(super) fn verdicts(&mut self) -> Vec<String> {
        self.catch_up();
        while self.verdicts.len() < self.proofs_begun {
            self.receive();
        }
        self.proofs_begun = 0;
        std::mem::take(&mut self.verdicts)
    }

    pub(super) fn diagnostics(&mut self, name: &str) -> Vec<Json> {
        self.catch_up();
        self.diagnostics.get(&self.uri(name)).and_then(Json::as_array).cloned().unwrap_or_default()
    }

    /// Each diagnostic's code, and the text that it marks.
    pub(super) fn findings(&mut self, name: &str) -> Vec<String> {
        let text = self.text(name);
        let finding =
            |found: &Json| format!("{} {}", found["code"].as_str().unwrap(), &text[bytes(&text, &found["range"])]);
        self.diagnostics(name).iter().map(finding).collect()
    }

    fn name_of(&self, uri: &str) -> String {
        uri.strip_prefix(&self.uri("")).unwrap().into()
    }

    /// A location as `file:line text`.
    pub(super) fn shown(&self, location: &Json) -> String {
        let name = self.name_of(location["uri"].as_str().unwrap());
        let (text, line) = (self.text(&name), location["range"]["start"]["line"].as_u64().unwrap() + 1);
        format!("{name}:{line} {}", &text[bytes(&text, &location["range"])])
    }

    /// The files that a rename would change, with their new texts. Or why it is refused.
    pub(super) fn renamed(&mut self, name: &str, place: &str, new_name: &str) -> Result<Vec<(String, String)>, String> {
        let edit = self.ask("rename", name, place, json!({"newName": new_name}));
        let edit = edit.map_err(|error| error["message"].as_str().unwrap().to_owned())?;
        let files = edit["changes"].as_object().unwrap().iter().map(|(uri, edits)| (self.name_of(uri), edits));
        let mut files: Vec<_> = files.map(|(name, edits)| (name.clone(), edited(&self.text(&name), edits))).collect();
        files.sort();
        Ok(files)
    }

    pub(super) fn exit_status(&mut self) -> Option<i32> {
        self.server.wait().unwrap().code()
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        _ = self.exit_status();
    }
}

pub(super) fn bytes(text: &str, range: &Json) -> std::ops::Range<usize> {
    let [start, end] = ["start", "end"].map(|side| {
        let [line, character] = ["line", "character"].map(|part| range[side][part].as_u64().unwrap() as usize);
        let start: usize = text.split_inclusive('\n').take(line).map(str::len).sum();
        start + String::from_utf16(&text[start..].encode_utf16().take(character).collect::<Vec<_>>()).unwrap().len()
    });
    start..end
}

pub(super) fn edited(text: &str, edits: &Json) -> String {
    let mut changed = text.to_owned();
    for edit in edits.as_array().unwrap().iter().rev() {
        changed.replace_range(bytes(text, &edit["range"]), edit["newText"].as_str().unwrap());
    }
    changed
}
