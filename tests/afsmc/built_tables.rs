//! `afsmc build`, and the file that it writes.

use crate::support::{Folder, afsmc_in, files, read, root, table};
use afsmc_compiler::listing::table_text;
use afsmc_runtime::Table;

#[test]
fn a_built_table_stands_alone_and_runs_as_its_source() {
    let source = "machine m\nuse \"topics.afsm\"\nparam bar = 0.9\nstate s { decide topic(\"x\") { a >= bar -> f; else -> f } }\nfinal f";
    let topics = "probe topic(message: text) { ask \"?\"; choice a \"A\"; choice b \"B\"; examples \"rows.csv\" }";
    let folder = Folder::with(&[("m.afsm", source), ("topics.afsm", topics), ("rows.csv", "message,label\nx,a\ny,b")]);
    assert_eq!(folder.afsmc("build m.afsm -o m.table --set bar=0.5", "").status, 0);
    let elsewhere = Folder::with(&[("m.table", &read(folder.0.path().join("m.table")).replace('\n', "\r\n"))]);
    for (command, input) in [("graph", ""), ("run --model none --clock virtual --format json", "answer topic a 0.6")] {
        let from_source = folder.afsmc(&format!("{command} m.afsm --set bar=0.5"), input);
        assert_eq!(elsewhere.afsmc(&format!("{command} m.table"), input).out, from_source.out);
    }
    assert_eq!(elsewhere.afsmc("run m.table --set bar=0", "").status, 2, "a table was proved with its own params");
}

#[test]
fn only_a_machine_that_passes_is_written_and_never_over_its_source() {
    let folder = Folder::with(&[
        ("bad.afsm", "machine m\nfinal f\ninvariant no: false"),
        ("good.afsm", "machine m\nfinal f"),
        ("out", "before"),
    ]);
    assert_eq!(
        (folder.afsmc("build bad.afsm -o out", "").status, read(folder.0.path().join("out"))),
        (1, "before".into())
    );
    assert_eq!(folder.afsmc("build good.afsm -o ./good.afsm", "").status, 2);
    assert_eq!(folder.afsmc("check good.afsm", "").status, 0);
}

#[test]
fn a_damaged_or_newer_table_is_refused_by_its_cause() {
    let built = table(&read("examples/robot.afsm")).to_built().unwrap();
    for (contents, cause) in [
        (&built[..built.len() / 2], "cut short"),
        (&built.replace("0.5", "0.6"), "edited"),
        (&built.replacen(" 3 ", " 9 ", 1), "version 9"),
        (&built.replacen(" 3 ", " 1 ", 1), "no release has written"),
    ] {
        let output = Folder::with(&[("t", contents)]).afsmc("run t", "");
        assert!(output.status == 2 && output.err.contains(cause), "{output:?}");
    }
}

#[test]
fn a_table_without_its_else_is_refused() {
    let source = "machine m\nprobe p { ask \"?\"; choice a \"A\"; choice b \"B\" }\nstate s { decide p { else -> f } }\nfinal f\npub var on = true";
    let built = table(source).to_built().unwrap();
    let guarded = ("\"else\",\"guard\":null", "\"else\",\"guard\":0");
    for (written, changed) in [("\"else\"", "{\"entropy\":9.0}"), guarded] {
        let body = built.lines().nth(1).unwrap().replace(written, changed);
        let file = format!("afsmc-table 2 {:08x}\n{body}", crc32fast::hash(body.as_bytes()));
        let output = Folder::with(&[("t", &file)]).afsmc("run t --model none", "answer p a 0.9");
        assert!(output.status == 2 && output.err.contains("has no `else`"), "{output:?}");
    }
}

/// `tests/tables` holds a table of each format version. They are never written again.
#[test]
fn every_version_keeps_opening_whole() {
    for sample in files("tests/tables", "table") {
        let sample = sample.with_extension("");
        let sample = sample.strip_prefix(root()).unwrap().display();
        let stored = Table::from_built(read(format!("{sample}.table")).as_bytes()).unwrap();
        assert_eq!(table_text(&stored), table_text(&table(&read(format!("{sample}.afsm")))));
        let [from_table, from_source] = ["table", "afsm"].map(|kind| {
            afsmc_in(root(), &format!("run {sample}.{kind} --model none --format json --input {sample}.input"), "")
        });
        assert_eq!((from_table.status, from_table.out), (0, from_source.out));
    }
}
