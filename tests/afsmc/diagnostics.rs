//! Each file of `tests/diagnostics` is named after the code that it shows, and has a snapshot of its findings.

use crate::support::{Folder, checked, codes, compiled, drawn, files, read};
use afsmc_compiler::Code;

#[test]
fn each_fixture_has_its_snapshot() {
    for path in files("tests/diagnostics", "afsm") {
        let (name, source) = (path.file_stem().unwrap().to_str().unwrap(), read(&path));
        let compilation = checked(&source, &[]);
        assert!(
            codes(&compilation.diagnostics).contains(&name.split('.').next().unwrap()),
            "{name}:\n{}",
            drawn(&compilation)
        );
        assert!(compilation.diagnostics.iter().all(|finding| !finding.help.is_empty()), "{name} has no way out");
        insta::with_settings!({ snapshot_path => "../diagnostics", prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(name, format!("{source}\n----\n\n{}", drawn(&compilation)));
        });
    }
}

#[test]
fn every_code_has_a_fixture() {
    let fixtures = files("tests/diagnostics", "afsm");
    for code in Code::ALL.iter().filter(|&&code| code != Code::TestFailed) {
        let prefix = format!("{}.", code.name());
        assert!(
            fixtures.iter().any(|path| path.file_name().unwrap().to_str().unwrap().starts_with(&prefix)),
            "{prefix}"
        );
    }
}

/// Damages the examples in every small way: nothing may panic, and no rule's name may show.
#[test]
fn a_damaged_source_gets_plain_words() {
    let rule_names: Vec<String> = read("grammar/src/afsm.pest")
        .lines()
        .filter_map(|line| Some(line.split_once(" =")?.0.trim().to_owned()))
        .filter(|name| name.contains('_') && name != "max_tokens")
        .collect();
    let mut random = fastrand::Rng::with_seed(1);
    for source in ["examples/robot.afsm", "examples/triage.afsm", "tests/machines/values.afsm"].map(read) {
        for _ in 0..700 {
            let mut characters: Vec<char> = source.chars().collect();
            let at = random.usize(..characters.len());
            let inserted = random
                .choice(["", "", "{", "}", "(", "]", "\"", "é", "\n", " if ", "->", ".", "\\", "=", "0"])
                .unwrap();
            characters.splice(at..(at + random.usize(..4)).min(characters.len()), inserted.chars());
            let compilation = compiled(&String::from_iter(characters), &[]);
            let findings = drawn(&compilation);
            assert!(compilation.program.is_some() || findings.contains("error["));
            assert!(!findings.contains("something else") && !findings.contains("runtime refuses"), "{findings}");
            assert!(rule_names.iter().all(|name| !findings.contains(name)), "{findings}");
        }
    }
}

#[test]
fn a_long_line_is_clipped_around_its_mistake() {
    let source = format!("machine m\npub var t = \"{}\" + nothing + \"{}\"\n", "é".repeat(50_000), "x".repeat(50_000));
    let findings = drawn(&compiled(&source, &[]));
    assert!(
        findings.len() < 1_000 && findings.contains("machine.afsm:2:50018") && findings.contains("+ nothing +"),
        "{findings}"
    );
}

#[test]
fn a_file_as_windows_saves_it_gives_the_same_table() {
    let source = read("examples/triage.afsm");
    let folder = Folder::with(&[
        ("clean.afsm", &source),
        ("saved.afsm", &format!("\u{feff}{}", source.replace('\n', " \r\n").replace("  ", "\t"))),
    ]);
    assert_eq!(folder.afsmc("graph saved.afsm", "").out, folder.afsmc("graph clean.afsm", "").out);

    folder.write(
        "wide.afsm",
        [0xff, 0xfe].into_iter().chain(source.encode_utf16().flat_map(u16::to_le_bytes)).collect::<Vec<u8>>(),
    );
    assert_eq!(folder.afsmc("graph wide.afsm", "").out, folder.afsmc("graph clean.afsm", "").out);

    folder.write("narrow.afsm", b"machine m // caf\xe9\nfinal f");
    let narrow = folder.afsmc("check narrow.afsm", "");
    assert!(narrow.status == 1 && narrow.out.contains("not UTF-8") && narrow.out.contains(":1:17"), "{narrow:?}");
}

const ASKS: &str = "machine m\nuse \"lib/topics.afsm\"\nstate s { decide topic(\"x\") { else -> f } }\nfinal f\n";
const TOPICS: &str = "use \"topics.afsm\"\nprobe topic(message: text) {\n ask \"?\"\n choice a \"A\"\n choice b \"B\"\n examples \"rows\"\n}\n";

#[test]
fn examples_read_alike_as_json_lines_and_as_a_spreadsheet_saves_them() {
    let table_with = |rows: &str| {
        let output = Folder::with(&[("m.afsm", ASKS), ("lib/topics.afsm", TOPICS), ("lib/rows", rows)])
            .afsmc("graph m.afsm", "");
        assert!(output.out.contains("3 examples"), "{output:?}");
        output.out
    };
    let clean = table_with(
        "{\"message\": \"x, y\", \"label\": \"a\"}\n\n{\"message\": \"z\", \"label\": \"b\", \"id\": 2}\n{\"message\": \"w\", \"label\": null}",
    );
    assert_eq!(table_with("message,label\n\"x, y\",a\nz,b\nw,\n"), clean);
    assert_eq!(
        table_with("\u{feff}Our examples;;\r\n;;\r\nLabel;id; Message\r\nA ;1;x, y\r\n;;\r\nb;2;z\r\n;3;w\r\n"),
        clean
    );
}

#[test]
fn a_bad_example_is_named_with_its_file_and_line() {
    let folder = Folder::with(&[
        ("m.afsm", ASKS),
        ("lib/topics.afsm", TOPICS),
        ("lib/rows", "message,label\n\nx,a\ny,c\nsorry, no,b\n"),
    ]);
    let findings = folder.afsmc("check m.afsm --format short", "").out;
    assert_eq!(
        findings,
        "lib/rows:4:1: error[unknown-name]: `topic` has no choice `c`\nlib/rows:5:1: error[syntax]: this row has 3 cells, but the header has 2\n"
    );
}

#[test]
fn a_missing_or_unfit_used_file_is_one_finding() {
    for library in
        [None, Some("machine other\nstate s"), Some("probe topic(t: text) { ask \"?\"; max_tokens 1 }\nvar n = 1")]
    {
        let folder = Folder::with(&[("m.afsm", ASKS)]);
        library.into_iter().for_each(|library| folder.write("lib/topics.afsm", library));
        let output = folder.afsmc("check m.afsm --format short", "");
        assert_eq!((output.status, output.out.lines().count()), (1, 1), "{output:?}");
    }
}
