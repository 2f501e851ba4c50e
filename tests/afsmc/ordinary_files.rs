//! Files as people save them, pipes that close, and text that a terminal would obey.

use crate::support::{Folder, command};
use std::io::Write;

const SOURCE: &str = r#"machine m
use "shared.afsm"
pub var last = ""
state idle {
  on say -> asking { last = "<{say.line}>" }
}
state asking {
  defer say
  decide topic(last) {
    a -> idle
    else -> idle
  }
}
test "it asks" {
  send say("x")
  expect in asking
}
"#;
const SHARED: &str = r#"event say(line: text)
probe topic(message: text) {
  ask "What?"
  choice a "A"
  choice b "B"
  examples "rows.csv"
  examples "rows.jsonl"
}
"#;
const FILES: [(&str, &str); 5] = [
    ("m.afsm", SOURCE),
    ("shared.afsm", SHARED),
    ("rows.csv", "message,label\n\"one, two\",a\nthree,b\n"),
    ("rows.jsonl", "{\"message\": \"four\", \"label\": \"a\"}\n  {\"message\": \"five\", \"label\": null}\n"),
    ("input", "{\"event\": \"say\", \"line\": \"hi\"}\nrepeat 1 {\n  answer topic a 0.9\n}\n"),
];

#[test]
fn how_the_files_were_saved_changes_nothing() {
    let results = |save: fn(&str) -> String| {
        let folder = Folder::with(&[]);
        FILES.iter().for_each(|(name, text)| folder.write(name, save(text)));
        let [built, tested, run] = [
            "build m.afsm -o /dev/stdout --format short",
            "test m.afsm",
            "run m.afsm --model none --input input --format json",
        ]
        .map(|arguments| folder.afsmc(arguments, ""));
        assert_eq!([built.status, tested.status, run.status], [0; 3], "{built:?} {tested:?} {run:?}");
        (built.out, ["outcome", "states", "values"].map(|field| crate::support::column(&run.json(), field)))
    };
    let clean = results(str::to_owned);
    assert!(clean.0.contains("one, two") && clean.0.contains("five"));
    let ways: [fn(&str) -> String; 6] = [
        |text| format!("\u{feff}{text}"),
        |text| text.replace('\n', "\r\n"),
        |text| text.replace("  ", "\t"),
        |text| format!("\n{}", text.replace('\n', "\n\n \t\n")),
        |text| text.trim_end().into(),
        |text| format!("\u{feff}\r\n{}", text.trim_end().replace("  ", "\t").replace('\n', "\r\n\r\n")),
    ];
    ways.into_iter().for_each(|save| assert_eq!(results(save), clean, "{:?}", save("  a\nb\n")));
}

#[test]
fn a_closed_pipe_is_no_panic() {
    let folder = Folder::with(&FILES);
    for arguments in [
        "check m.afsm",
        "test m.afsm",
        "graph m.afsm",
        "explain",
        "completions bash",
        "run m.afsm --model none",
        "check nothing",
        "--help",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = command(folder.0.path(), arguments);
        let mut child = command.stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
        // It may have ended already.
        let _ = child.stdin.take().unwrap().write_all(b"send say(\"x\")\n");
        assert!(matches!(child.wait().unwrap().code(), Some(0 | 2)), "{arguments}");
    }
}

#[test]
fn control_characters_do_not_reach_the_terminal() {
    const ODD: &str = "\x1b[2J\x07\u{9b}\x08";
    let escaped = ODD.escape_default();
    let source = format!(
        "machine m\nevent say(line: text)\nop show(line: text)\npub var last = \"{escaped}\"
         on say {{ last = say.line; do show(last) }}\non say {{ }}\ntest \"{escaped}\" {{ expect last == \"\" }}"
    );
    let name = format!("{ODD}.afsm");
    let folder = Folder::with(&[
        (&name, &source),
        (&format!("{name}.snap"), ODD),
        ("bad.afsm", &format!("machine m\nuse \"no{escaped}\"\n{ODD}\nuse \"{escaped}.afsm\"")),
    ]);
    let input = format!("{ODD}\nsend say(\"{escaped}\")\n{{\"event\": \"\\u001b\\u009b\"}}\nsend {ODD}");
    for arguments in [
        format!("check {name} bad.afsm missing{ODD}"),
        format!("check {name} bad.afsm --format short"),
        format!("test {name}"),
        format!("graph {name}"),
        format!("fmt --check {name}"),
        format!("build {name} -o {ODD}"),
        format!("run {name}"),
        format!("run {name} --text say"),
        format!("run {name} --text {ODD}"),
        format!("run {name} --set {ODD}={ODD}"),
    ] {
        let output = folder.afsmc(&arguments, &input);
        let text = output.out + &output.err;
        assert!(!text.is_empty() && !text.contains(|c: char| c.is_control() && c != '\n'), "{arguments:?}: {text:?}");
    }
}
