//! The loop that takes each message to whatever deals with it.

use crate::client::Client;
use crate::features::{self, Subject};
use crate::prover::{self, Outcome, Prove, Prover};
use crate::transport::{self, Garbled};
use crate::uri::path_of;
use crate::workspace::{Document, Workspace};
use afsmc_compiler::{Code, Diagnostic as Finding, counted};
use lsp_server::{ErrorCode, Message, Notification, Request, Response};
use lsp_types::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};
use std::io::{self, BufReader, Read, Write};
use std::sync::mpsc::channel;

struct Server<'a> {
    client: Client<'a>,
    workspace: Workspace,
    prover: Prover,
    phase: Phase,
    /// The documents saved since the last proofs were started.
    just_saved: Vec<Uri>,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Starting,
    Running,
    ShutDown,
}

enum Event {
    Message(Result<Message, Garbled>),
    Proved(i32, Outcome),
    EndOfInput,
}

type Answer = Result<Json, (ErrorCode, String)>;

/// Serves one editor until it leaves, and says whether it asked for a shutdown first. Only writing can fail.
pub fn serve(input: impl Read + Send + 'static, output: &mut dyn Write) -> io::Result<bool> {
    serve_with(prover::prove, input, output)
}

fn serve_with(prove: Prove, input: impl Read + Send + 'static, output: &mut dyn Write) -> io::Result<bool> {
    let (sender, events) = channel();
    let proofs = sender.clone();
    let prover = Prover::start(prove, move |ticket, proof| _ = proofs.send(Event::Proved(ticket, proof)))?;
    std::thread::spawn(move || {
        let mut input = BufReader::new(input);
        let messages = std::iter::from_fn(|| transport::read(&mut input)).map(Event::Message);
        _ = messages.chain([Event::EndOfInput]).try_for_each(|event| sender.send(event).ok());
    });
    let (client, workspace) = (Client::new(output), Workspace::default());
    let mut server = Server { client, workspace, prover, phase: Phase::Starting, just_saved: Vec::new() };
    loop {
        // Only when nothing is waiting, so that a burst of typing is analysed once.
        let event = match events.try_recv() {
            Ok(event) => event,
            Err(_) => server.catch_up().map(|()| events.recv().unwrap_or(Event::EndOfInput))?,
        };
        match event {
            Event::Message(Ok(Message::Request(request))) => server.request(request)?,
            Event::Message(Ok(Message::Notification(told))) if told.method != "exit" => server.notification(told)?,
            Event::Message(Ok(Message::Response(_))) => {}
            Event::Message(Err(garbled)) => server.client.reject(garbled)?,
            Event::Proved(ticket, proof) => server.proved(ticket, proof)?,
            Event::Message(Ok(Message::Notification(_))) | Event::EndOfInput => {
                return Ok(server.phase == Phase::ShutDown);
            }
        }
    }
}

impl Server<'_> {
    fn request(&mut self, Request { id, method, params }: Request) -> io::Result<()> {
        let _span = tracing::debug_span!("request", method).entered();
        let answer = match (self.phase, method.as_str()) {
            (Phase::Starting, "initialize") => Ok(self.initialize(&params)),
            (Phase::Starting, _) => Err((ErrorCode::ServerNotInitialized, "`initialize` comes first".into())),
            (Phase::ShutDown, _) => Err((ErrorCode::InvalidRequest, "the server has shut down".into())),
            (Phase::Running, "initialize") => Err((ErrorCode::InvalidRequest, "the server is running already".into())),
            (Phase::Running, "shutdown") => {
                self.catch_up()?;
                self.phase = Phase::ShutDown;
                Ok(Json::Null)
            }
            (Phase::Running, _) => {
                self.catch_up()?;
                self.feature(&method, params)
            }
        };
        self.client.respond(match answer {
            Ok(result) => Response::new_ok(id, result),
            Err((code, cause)) => Response::new_err(id, code as i32, cause),
        })
    }

    fn initialize(&mut self, params: &Json) -> Json {
        self.phase = Phase::Running;
        self.client.shows_progress = params["capabilities"]["window"]["workDoneProgress"] == true;
        self.workspace.folders = folders(&params["workspaceFolders"]);
        if self.workspace.folders.is_empty() {
            self.workspace.folders.extend(params["rootUri"].as_str().map(|uri| path_of(&uri.into())));
        }
        json!({
            "serverInfo": {"name": "afsmc", "version": env!("CARGO_PKG_VERSION")},
            "capabilities": {
                // Each change brings the whole text, so one that is lost cannot spoil those after it.
                "textDocumentSync": {"openClose": true, "change": 1, "save": true},
                "completionProvider": {"triggerCharacters": ["."]},
                "definitionProvider": true,
                "documentFormattingProvider": true,
                "documentHighlightProvider": true,
                "documentSymbolProvider": true,
                "hoverProvider": true,
                "referencesProvider": true,
                "renameProvider": {"prepareProvider": true},
                "semanticTokensProvider": {"legend": {"tokenTypes": features::LEGEND, "tokenModifiers": []}, "full": true},
                "workspace": {"workspaceFolders": {"supported": true, "changeNotifications": true}},
            },
        })
    }

    fn feature(&self, method: &str, params: Json) -> Answer {
        type At = TextDocumentPositionParams;
        match method {
            "textDocument/completion" => self.answer(params, |it, at: At| Ok(features::completions(it, at.position))),
            "textDocument/definition" => self.answer(params, |it, at: At| Ok(features::definition(it, at.position))),
            "textDocument/documentHighlight" => {
                self.answer(params, |it, at: At| Ok(features::highlights(it, at.position)))
            }
            "textDocument/documentSymbol" => self.answer(params, |it, _: Json| Ok(features::outline(it))),
            "textDocument/formatting" => self.answer(params, |it, _: Json| Ok(features::formatting(it))),
            "textDocument/hover" => self.answer(params, |it, at: At| Ok(features::hover(it, at.position))),
            "textDocument/prepareRename" => self.answer(params, |it, at: At| features::prepare_rename(it, at.position)),
            "textDocument/references" => self.answer(params, |it, asked: ReferenceParams| {
                let position = asked.text_document_position_params.position;
                Ok(features::references(it, position, asked.context.include_declaration))
            }),
            "textDocument/rename" => self.answer(params, |it, asked: RenameParams| {
                features::rename(it, asked.text_document_position_params.position, &asked.new_name)
            }),
            "textDocument/semanticTokens/full" => self.answer(params, |it, _: Json| Ok(features::colours(it))),
            _ => Err((ErrorCode::MethodNotFound, format!("there is no method `{method}`"))),
        }
    }

    /// Answers a request about a document. One that is not open has nothing to show.
    fn answer<Params: DeserializeOwned, Reply: Serialize>(
        &self,
        params: Json,
        feature: impl FnOnce(Subject<'_>, Params) -> Result<Reply, String>,
    ) -> Answer {
        let uri =
            params["textDocument"]["uri"].as_str().ok_or((ErrorCode::InvalidParams, "it names no document".into()))?;
        let subject = self.workspace.documents.get(uri).and_then(|document| Subject::of(&self.workspace, document));
        let params = serde_json::from_value(params).map_err(|flaw| (ErrorCode::InvalidParams, flaw.to_string()))?;
        let reply = subject.map(|subject| feature(subject, params)).transpose();
        reply.map(|reply| json!(reply)).map_err(|refusal| (ErrorCode::RequestFailed, refusal))
    }

    fn notification(&mut self, Notification { method, params }: Notification) -> io::Result<()> {
        use serde_json::from_value as read;
        let workspace = &mut self.workspace;
        let outcome = match method.as_str() {
            _ if self.phase != Phase::Running => Ok(()),
            "textDocument/didOpen" => read(params).map(|DidOpenTextDocumentParams { text_document: opened }| {
                workspace.open(opened.uri, opened.version, opened.text);
            }),
            "textDocument/didChange" => read(params).map(|told: DidChangeTextDocumentParams| {
                let uri = told.text_document.text_document_identifier.uri;
                self.just_saved.retain(|saved| *saved != uri);
                workspace.change(&uri, told.text_document.version, told.content_changes);
            }),
            "textDocument/didSave" => read(params).map(|told: DidSaveTextDocumentParams| {
                workspace.save(&told.text_document.uri);
                self.client.forget(&told.text_document.uri);
                self.just_saved.push(told.text_document.uri);
            }),
            "textDocument/didClose" => read(params).map(|told: DidCloseTextDocumentParams| {
                workspace.documents.remove(&told.text_document.uri.0);
            }),
            "workspace/didChangeWorkspaceFolders" => {
                let removed = folders(&params["event"]["removed"]);
                workspace.folders.retain(|folder| !removed.contains(folder));
                workspace.folders.extend(folders(&params["event"]["added"]));
                Ok(())
            }
            _ => Ok(()),
        };
        outcome.or_else(|flaw| self.client.log_error(&format!("`{method}` was ignored: {flaw}")))
    }

    /// Analyses what has changed, shows the diagnostics, and starts the proofs that are due.
    fn catch_up(&mut self) -> io::Result<()> {
        if self.phase != Phase::Running {
            return Ok(());
        }
        tracing::debug_span!("analyse").in_scope(|| self.workspace.refresh());
        self.client.publish(features::reports(&self.workspace))?;
        let just_saved = std::mem::take(&mut self.just_saved);
        let is_unsaved = |file| self.workspace.document_at(file).is_some_and(|document| !document.is_saved);
        let due = self.workspace.documents.values().filter_map(|document: &Document| {
            let snapshot = document.snapshot.as_ref().filter(|_| document.proof.is_none())?;
            let is_its_machine = snapshot.root == document.path && !snapshot.analysis.is_library;
            let is_due = just_saved.contains(&document.uri) || !snapshot.identities().any(is_unsaved);
            Some((document.uri.0.clone(), snapshot.analysis.program.clone().filter(|_| is_its_machine && is_due)?))
        });
        for (uri, program) in due.collect::<Vec<_>>() {
            let (title, job) = (format!("Proving {}", program.table.name()), self.prover.prove(program));
            self.client.begin_work(*job.ticket, &title)?;
            self.workspace.documents.entry(uri).and_modify(|document| document.proof = Some(job));
        }
        Ok(())
    }

    fn proved(&mut self, ticket: i32, outcome: Outcome) -> io::Result<()> {
        self.workspace.refresh();
        let mut jobs = self.workspace.documents.values_mut().filter_map(|document| document.proof.as_mut());
        let verdict = match (jobs.find(|job| *job.ticket == ticket), outcome) {
            (None, _) | (_, Outcome::Cancelled) => return self.client.end_work(ticket, "stopped"),
            (Some(job), Outcome::Failed(cause)) => {
                let (message, help) =
                    (format!("the prover failed, so nothing is proved: {cause}"), "please report this, with the file");
                job.findings = vec![Finding::new(Code::Unproved, Default::default(), message, help)];
                "the prover failed".into()
            }
            (Some(job), Outcome::Finished(checked)) => {
                job.findings = checked.diagnostics;
                match job.findings.iter().filter(|finding| finding.is_error()).count() {
                    0 => format!("proved over {}", counted(checked.proof.states, "state")),
                    errors => counted(errors, "error"),
                }
            }
        };
        self.catch_up()?;
        self.client.end_work(ticket, &verdict)
    }
}

fn folders(listed: &Json) -> Vec<std::path::PathBuf> {
    let uris = listed.as_array().into_iter().flatten().filter_map(|folder| folder["uri"].as_str());
    uris.map(|uri| path_of(&uri.into())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_of_the_prover_is_shown() {
        let ((input, mut to_server), (from_server, mut output)) = (io::pipe().unwrap(), io::pipe().unwrap());
        let server = std::thread::spawn(move || serve_with(|_, _| panic!("out of {}", "luck"), input, &mut output));
        let document = json!({"uri": "untitled:m", "languageId": "afsm", "version": 1, "text": "machine m\nfinal f"});
        Message::from(Request::new(1.into(), "initialize".into(), json!({}))).write(&mut to_server).unwrap();
        let opened = Notification::new("textDocument/didOpen".into(), json!({"textDocument": document}));
        Message::from(opened).write(&mut to_server).unwrap();
        let mut from_server = BufReader::new(from_server);
        // The reply, the diagnostics of the text, and then those of the proof.
        let messages = [(); 3].map(|()| json!(Message::read(&mut from_server).unwrap()));
        let shown = &messages[2]["params"]["diagnostics"][0];
        assert_eq!((&shown["code"], &shown["severity"]), (&json!("unproved"), &json!(1)));
        assert!(shown["message"].as_str().unwrap().contains("nothing is proved: out of luck"), "{shown}");
        drop(to_server);
        assert!(!server.join().unwrap().unwrap());
    }
}
