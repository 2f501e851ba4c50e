//! `afsmc probe`: the engine's bare primitive, a JSON line in and a JSON line out.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use afsmc_engine::{Answer, BareAnswer, BareProbe, DEFAULT_MODEL, EngineError};
use afsmc_host::{InputLine, LineReader};
use miette::{Context, IntoDiagnostic};
use serde::{Deserialize, Serialize};

use crate::model_options::ModelOptions;
use crate::terminal::{printable, warn};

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
        line: u64,
    },
}

/// Answers every line. A bad one gets an error in reply, and makes the exit status 1.
pub(crate) fn run(args: Args) -> miette::Result<ExitCode> {
    let Args { model, options, input } = args;
    let name = input.as_ref().map_or("standard input".into(), |path| printable(path.display()));
    let unreadable = || format!("could not read {name}");
    let mut input = LineReader::<Box<dyn Read>>::new(match input {
        Some(path) => Box::new(File::open(path).into_diagnostic().with_context(unreadable)?),
        None => Box::new(io::stdin().lock()),
    });
    let model = options.load(&model)?;
    let mut probe = BareProbe::new(&model);
    let mut status = ExitCode::SUCCESS;
    while let Some(lines) = input.read().into_diagnostic().with_context(unreadable)? {
        for line in lines {
            let response = match answer(&mut probe, &line) {
                Ok(response) => response,
                Err(error) if error.is_fatal() => return Err(error.into()),
                Err(error) => {
                    warn(&format!("{name}, line {}: {}\n", line.number, printable(&error)));
                    status = ExitCode::FAILURE;
                    Response::Error { error: error.to_string(), line: line.number }
                }
            };
            let json = serde_json::to_string(&response).into_diagnostic()?;
            match writeln!(io::stdout(), "{json}").and_then(|()| io::stdout().flush()) {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(status),
                written => written.into_diagnostic().context("could not write the reply")?,
            }
        }
    }
    Ok(status)
}

fn answer(probe: &mut BareProbe, line: &InputLine) -> Result<Response, EngineError> {
    let started = Instant::now();
    let request = parse(line).map_err(EngineError::BadRequest)?;
    let BareAnswer { answer, token, new_tokens } = match (request.candidates, request.max_tokens) {
        (Some(candidates), None) => probe.choose(&request.prompt, &candidates, request.temperature.unwrap_or(1.0))?,
        (None, Some(max_tokens)) => probe.decode(&request.prompt, max_tokens)?,
        _ => {
            let message = "a line needs either `candidates` or `max_tokens`, and not both";
            return Err(EngineError::BadRequest(message.into()));
        }
    };
    let ms = started.elapsed().as_micros() as f64 / 1000.0;
    Ok(match answer {
        Answer::Choice { index, confidence, entropy, probabilities, .. } => {
            Response::Choice { index, token, confidence, entropy, probabilities, new_tokens, ms }
        }
        Answer::Value { .. } => unreachable!("a bare probe chooses or writes"),
        Answer::Text(text) => Response::Text { text, new_tokens, ms },
    })
}

fn parse(line: &InputLine) -> Result<Request, String> {
    if let Some(flaw) = &line.flaw {
        return Err(flaw.clone());
    }
    // serde counts lines within the text that it is given, where there is only one.
    serde_json::from_str(line.text.trim_end())
        .map_err(|error| format!("not a valid request: {error}").replace("line 1 column", "column"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_all(input: impl Read) -> Vec<Result<Request, String>> {
        let mut reader = LineReader::new(input);
        std::iter::from_fn(|| reader.read().unwrap()).flatten().map(|line| parse(&line)).collect()
    }

    #[test]
    fn lines_are_read_as_people_save_them() {
        let line = "\u{feff}{\"prompt\": \"a\", \"max_tokens\": 2}\r\n";
        let request = parse_all(line.as_bytes()).remove(0).unwrap();
        assert_eq!((request.prompt.as_str(), request.max_tokens), ("a", Some(2)));
        assert!(parse_all(&b" \r\n"[..]).is_empty());
    }

    #[test]
    fn an_endless_line_is_refused_and_the_next_is_read() {
        let parsed = parse_all(io::repeat(b'x').take((16 << 20) + 9).chain(&b"\n{\"prompt\": \"next\"}"[..]));
        assert!(parsed[0].as_ref().err().unwrap().contains("16 MiB"));
        assert_eq!(parsed[1].as_ref().unwrap().prompt, "next");
    }

    #[test]
    fn a_bad_line_names_its_cause() {
        for (line, cause) in [
            (&b"{\"prompt\": \"a\", \"candidate\": []}"[..], "unknown field `candidate`"),
            (b"{}", "missing field `prompt`"),
            (b"7", "an object with a `prompt`"),
            (b"\xff\xfe{\0", "not UTF-8"),
        ] {
            let error = parse_all(line).remove(0).err().unwrap();
            assert!(error.contains(cause) && !error.contains("line 1"), "{error}");
        }
    }
}
