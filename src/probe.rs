//! `afsmc probe`: the engine's bare primitive, a JSON line in and a JSON line out.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use afsmc_engine::{Answer, BareAnswer, BareProbe, DEFAULT_MODEL, EngineError};
use miette::{Context, IntoDiagnostic};
use serde::{Deserialize, Serialize};

use crate::model_options::ModelOptions;

/// The longest input line, in bytes: far more than any model's context holds.
const MAX_LINE: usize = 16 << 20;

/// The options of `afsmc probe`.
#[derive(Debug, clap::Args)]
#[command(after_help = r#"Each input line is a JSON object, and gets one line in reply:
  {"prompt": "The sky is", "candidates": [" blue", " green"], "temperature": 1.0}
  {"prompt": "The sky is", "max_tokens": 8}"#)]
pub(crate) struct Args {
    /// A Hugging Face name or a folder
    #[arg(long, value_name = "SPEC", default_value = DEFAULT_MODEL)]
    model: String,

    #[command(flatten)]
    options: ModelOptions,

    /// JSON Lines to read [default: standard input]
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a `prompt`")]
struct Request {
    prompt: String,
    candidates: Option<Vec<String>>,
    max_tokens: Option<usize>,
    temperature: Option<f64>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Response {
    Choice {
        index: usize,
        token: Option<u32>,
        confidence: f64,
        entropy: f64,
        probabilities: Vec<f64>,
        new_tokens: usize,
        ms: f64,
    },
    Text {
        text: String,
        new_tokens: usize,
        ms: f64,
    },
    Error {
        error: String,
        line: usize,
    },
}

/// Answers every line. A bad one gets an error in reply, and makes the exit status 1.
pub(crate) fn run(args: Args) -> miette::Result<ExitCode> {
    let Args { model, options, input } = args;
    let name = input.as_ref().map_or("standard input".into(), |path| path.display().to_string());
    let unreadable = || format!("could not read {name}");
    let mut input: Box<dyn BufRead> = match input {
        Some(path) => Box::new(BufReader::new(File::open(path).into_diagnostic().with_context(unreadable)?)),
        None => Box::new(io::stdin().lock()),
    };
    let model = options.load(&model)?;
    let mut probe = BareProbe::new(&model);
    let mut status = ExitCode::SUCCESS;
    for line in 1.. {
        let bytes = read_line(&mut input).into_diagnostic().with_context(unreadable)?;
        let response = match answer(&mut probe, &bytes) {
            Ok(Some(response)) => response,
            Ok(None) if bytes.is_empty() => break,
            Ok(None) => continue,
            Err(error) if error.is_fatal() => return Err(error.into()),
            Err(error) => {
                eprintln!("{name}, line {line}: {error}");
                status = ExitCode::FAILURE;
                Response::Error { error: error.to_string(), line }
            }
        };
        let json = serde_json::to_string(&response).into_diagnostic()?;
        match writeln!(io::stdout(), "{json}").and_then(|()| io::stdout().flush()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
            written => written.into_diagnostic().context("could not write the reply")?,
        }
    }
    Ok(status)
}

/// The next line, or nothing at the end. Of one that is too long, just enough is kept to show it.
fn read_line(input: &mut dyn BufRead) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    Read::take(&mut *input, MAX_LINE as u64 + 1).read_until(b'\n', &mut bytes)?;
    if bytes.len() > MAX_LINE && !bytes.ends_with(b"\n") {
        input.skip_until(b'\n')?;
    }
    Ok(bytes)
}

/// The reply to one line; none for a blank one.
fn answer(probe: &mut BareProbe, line: &[u8]) -> Result<Option<Response>, EngineError> {
    let started = Instant::now();
    let Some(request) = parse(line).map_err(EngineError::BadRequest)? else { return Ok(None) };
    let BareAnswer { answer, token, new_tokens } = match (request.candidates, request.max_tokens) {
        (Some(candidates), None) => probe.choose(&request.prompt, &candidates, request.temperature.unwrap_or(1.0))?,
        (None, Some(max_tokens)) => probe.decode(&request.prompt, max_tokens)?,
        _ => {
            let message = "a line needs either `candidates` or `max_tokens`, and not both";
            return Err(EngineError::BadRequest(message.into()));
        }
    };
    let ms = started.elapsed().as_micros() as f64 / 1000.0;
    Ok(Some(match answer {
        Answer::Choice { index, confidence, entropy, probabilities, .. } => {
            Response::Choice { index, token, confidence, entropy, probabilities, new_tokens, ms }
        }
        Answer::Text(text) => Response::Text { text, new_tokens, ms },
    }))
}

fn parse(line: &[u8]) -> Result<Option<Request>, String> {
    if line.len() > MAX_LINE {
        return Err(format!("the line is longer than {} MiB", MAX_LINE >> 20));
    }
    let text = str::from_utf8(line).map_err(|_| "the line is not UTF-8; save the file as UTF-8")?;
    let text = text.trim_start_matches('\u{feff}').trim_end();
    if text.is_empty() {
        return Ok(None);
    }
    // serde counts lines within the text that it is given, where there is only one.
    serde_json::from_str(text)
        .map(Some)
        .map_err(|error| format!("not a valid request: {error}").replace("line 1 column", "column"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_read_as_people_save_them() {
        let line = "\u{feff}{\"prompt\": \"a\", \"max_tokens\": 2}\r\n";
        let request = parse(line.as_bytes()).unwrap().unwrap();
        assert_eq!((request.prompt.as_str(), request.max_tokens), ("a", Some(2)));
        assert!(parse(b" \r\n").unwrap().is_none());
    }

    #[test]
    fn a_bad_line_names_its_cause() {
        for (line, cause) in [
            (&b"{\"prompt\": \"a\", \"candidate\": []}"[..], "unknown field `candidate`"),
            (b"{}", "missing field `prompt`"),
            (b"7", "an object with a `prompt`"),
            (b"\xff\xfe{\0", "not UTF-8"),
        ] {
            let error = parse(line).err().unwrap();
            assert!(error.contains(cause) && !error.contains("line 1"), "{error}");
        }
    }

    #[test]
    fn an_endless_line_is_refused_and_the_next_is_read() {
        let mut input = BufReader::new(io::repeat(b'x').take(MAX_LINE as u64 + 9).chain(&b"\nnext"[..]));
        assert!(parse(&read_line(&mut input).unwrap()).err().unwrap().contains("16 MiB"));
        assert_eq!(read_line(&mut input).unwrap(), b"next");
    }
}
