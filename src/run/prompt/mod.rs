//! Line editing for a run at a terminal: history, completion and `help`.
//!
//! The editor has a thread of its own, since timers and models go on while someone types.

mod suggestions;

use crate::terminal::{say, warn};
use afsmc_host::{Source, Stop};
use afsmc_runtime::{Record, Table};
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::history::MemHistory;
use rustyline::validate::Validator;
use rustyline::{CompletionType, Config, Context, Editor, Helper};
use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use suggestions::Standing;
use unicode_width::UnicodeWidthStr;

const PROMPT: &str = "> ";
const CLEAR_LINE: &str = "\r\x1b[K";

/// The run's side of the editor. Dropping it gives the terminal back.
pub(super) struct Prompt {
    shared: Shared,
    /// The terminal's settings from before. The run may end while the editor waits for a key.
    settings: Termios,
    open_line: Vec<u8>,
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Screen>>);

#[derive(Default)]
struct Screen {
    standing: Standing,
    /// What has been typed so far, and the cursor's byte offset, while the prompt shows.
    typed: Option<(String, usize)>,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Screen> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Prompt {
    /// Starts the editor, if a person is at a terminal that can have one. With no table, it has only the history.
    pub(super) fn start(table: Option<Arc<Table>>, stop: Stop) -> Option<(Self, Source)> {
        let is_capable = std::env::var("TERM").is_ok_and(|name| name != "dumb");
        let settings = tcgetattr(io::stdin()).ok().filter(|_| is_capable && io::stdout().is_terminal())?;
        let config = Config::builder().auto_add_history(true).completion_type(CompletionType::List);
        let mut editor = Editor::with_history(config.bracketed_paste(false).build(), MemHistory::new()).ok()?;
        let ((reader, mut writer), shared) = (io::pipe().ok()?, Shared::default());
        let assistant = Assistant { table, shared: shared.clone() };
        if assistant.table.is_some() {
            warn("`help` lists what can be sent now, and Tab completes.\n");
        }
        editor.set_helper(Some(assistant.clone()));
        std::thread::spawn(move || {
            loop {
                assistant.shared.lock().typed = Some(Default::default());
                let line = editor.readline(PROMPT);
                assistant.shared.lock().typed = None;
                let is_taken = match (line, &assistant.table) {
                    (Ok(line), Some(table)) if line.trim() == "help" => {
                        let help = suggestions::help(table, &assistant.shared.lock().standing);
                        say(&help).is_ok()
                    }
                    (Ok(line), _) => writeln!(writer, "{line}").is_ok(),
                    (Err(ReadlineError::Interrupted), _) => return stop.request(),
                    (Err(_), _) => false,
                };
                if !is_taken {
                    return;
                }
            }
        });
        Some((Self { shared, settings, open_line: Vec::new() }, Source::reader(reader)))
    }

    pub(super) fn follow(&self, record: &Record<'_>) {
        self.shared.lock().standing.follow(record);
    }

    /// Writes above the line that is being typed. An open line is held back until it ends.
    pub(super) fn write(&mut self, text: &[u8], out: &mut impl Write) -> io::Result<()> {
        self.open_line.extend(text);
        let Some(last) = self.open_line.iter().rposition(|&byte| byte == b'\n') else { return Ok(()) };
        let (lines, screen) = (self.open_line.drain(..=last), self.shared.lock());
        let Some((typed, cursor)) = &screen.typed else { return out.write_all(lines.as_slice()) };
        let again = format!("{PROMPT}{typed}{}", "\x08".repeat(typed[*cursor..].width()));
        out.write_all(&[CLEAR_LINE.as_bytes(), lines.as_slice(), again.as_bytes()].concat())
    }
}

impl Drop for Prompt {
    fn drop(&mut self) {
        // The terminal may be gone.
        if self.shared.lock().typed.is_some() {
            let _ = io::stdout().write_all(CLEAR_LINE.as_bytes()).and_then(|()| io::stdout().flush());
        }
        let _ = tcsetattr(io::stdin(), OptionalActions::Now, &self.settings);
    }
}

#[derive(Clone)]
struct Assistant {
    table: Option<Arc<Table>>,
    shared: Shared,
}

impl Completer for Assistant {
    type Candidate = String;

    fn complete(&self, line: &str, cursor: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<String>)> {
        let complete = |table: &Arc<Table>| suggestions::complete(table, &self.shared.lock().standing, &line[..cursor]);
        Ok(self.table.as_ref().map(complete).unwrap_or_default())
    }
}

impl Hinter for Assistant {
    type Hint = String;

    /// The editor calls this after each key, which is how the run learns what to draw again.
    fn hint(&self, line: &str, cursor: usize, _: &Context<'_>) -> Option<String> {
        self.shared.lock().typed = Some((line.into(), cursor));
        None
    }
}

impl Highlighter for Assistant {}
impl Validator for Assistant {}
impl Helper for Assistant {}
