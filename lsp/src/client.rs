//! What the server says to the editor.

use crate::transport::Garbled;
use lsp_server::{Message, Notification, Request, Response};
use lsp_types::{Diagnostic, PublishDiagnosticsParams, Uri};
use serde::Serialize;
use serde_json::{Value as Json, json};
use std::collections::HashMap;
use std::io::{self, Write};

pub(crate) struct Client<'a> {
    output: &'a mut dyn Write,
    /// It shows work in progress.
    pub(crate) shows_progress: bool,
    /// What it shows for each file.
    published: HashMap<Uri, Report>,
}

/// A file's diagnostics.
#[derive(Default, PartialEq)]
pub(crate) struct Report {
    /// Nothing, for a file that is not open.
    pub(crate) version: Option<i32>,
    pub(crate) diagnostics: Vec<Diagnostic>,
}

impl<'a> Client<'a> {
    pub(crate) fn new(output: &'a mut dyn Write) -> Self {
        Self { output, shows_progress: false, published: HashMap::new() }
    }

    pub(crate) fn respond(&mut self, response: Response) -> io::Result<()> {
        Message::from(response).write(&mut self.output)
    }

    /// A [`Response`] cannot have the null id that this may need.
    pub(crate) fn reject(&mut self, Garbled { id, code, cause }: Garbled) -> io::Result<()> {
        let body = json!({"jsonrpc": "2.0", "id": id, "error": {"code": code as i32, "message": cause}}).to_string();
        write!(self.output, "Content-Length: {}\r\n\r\n{body}", body.len())?;
        self.output.flush()
    }

    pub(crate) fn log_error(&mut self, message: &str) -> io::Result<()> {
        self.notify("window/logMessage", json!({"type": 1, "message": message}))
    }

    /// Makes these the diagnostics of all files, and sends those that have changed.
    pub(crate) fn publish(&mut self, reports: HashMap<Uri, Report>) -> io::Result<()> {
        let (before, empty) = (std::mem::take(&mut self.published), Report::default());
        let changed = reports.iter().filter(|&(uri, report)| before.get(uri) != Some(report));
        let gone = before.keys().filter(|&uri| !reports.contains_key(uri)).map(|uri| (uri, &empty));
        for (uri, Report { version, diagnostics }) in changed.chain(gone) {
            let params =
                PublishDiagnosticsParams { uri: uri.clone(), version: *version, diagnostics: diagnostics.clone() };
            self.notify("textDocument/publishDiagnostics", params)?;
        }
        self.published = reports;
        Ok(())
    }

    /// Has the next [`Self::publish`] send a file's diagnostics, changed or not.
    pub(crate) fn forget(&mut self, uri: &Uri) {
        self.published.entry(uri.clone()).and_modify(|report| report.version = None);
    }

    pub(crate) fn begin_work(&mut self, token: i32, title: &str) -> io::Result<()> {
        if self.shows_progress {
            let request = Request::new(token.into(), "window/workDoneProgress/create".into(), json!({"token": token}));
            Message::from(request).write(&mut self.output)?;
        }
        self.progress(token, json!({"kind": "begin", "title": title}))
    }

    pub(crate) fn end_work(&mut self, token: i32, message: &str) -> io::Result<()> {
        self.progress(token, json!({"kind": "end", "message": message}))
    }

    fn progress(&mut self, token: i32, value: Json) -> io::Result<()> {
        if self.shows_progress { self.notify("$/progress", json!({"token": token, "value": value})) } else { Ok(()) }
    }

    fn notify(&mut self, method: &str, params: impl Serialize) -> io::Result<()> {
        Message::from(Notification::new(method.into(), params)).write(&mut self.output)
    }
}
