//! Where a stored run goes on in a file that it may have read before.

use super::{STORED, fields, machine};
use crate::support::Folder;

const LISTENER: &str = "machine m\nevent say(text: text)\non say { }";

/// The lines that a run takes from the file.
fn taken(folder: &Folder, path: &str) -> String {
    let records = folder.afsmc(&format!("{STORED} --text say --input {path}"), "").json();
    assert!(!records.is_empty());
    let lines = records.iter().filter(|record| record["input"].is_object()).map(|record| &record["line"]);
    Vec::from_iter(
        lines.zip(fields(&records, "say", "text")).map(|(line, text)| format!("{line}:{}", text.as_str().unwrap())),
    )
    .join(" ")
}

#[test]
fn a_file_is_the_same_only_while_what_was_read_is_unchanged() {
    for (before, after, expected) in [
        ("a\nb\n", "a\nb\n", ""),
        ("a\nb", "a\nb", ""),
        ("a\nb\n\n", "a\nb\n\nc", "4:c"),
        ("\u{feff}a\r\nb\r\n", "\u{feff}a\r\nb\r\nc\r\n", "3:c"),
        ("a\nb", "a\nb \nc", "3:c"),
        ("a\nb\n", "x\ny\nc\n", "1:x 2:y 3:c"),
    ] {
        let folder = machine(LISTENER);
        folder.write("in", before);
        assert_eq!(taken(&folder, "in"), "1:a 2:b");
        folder.write("in", after);
        assert_eq!([taken(&folder, "in"), taken(&folder, "./in")], [expected, ""], "{before:?} to {after:?}");
    }
}

#[test]
fn each_file_has_its_own_place_and_none_stands_for_another() {
    let folder = machine(LISTENER);
    folder.write("monday", "a\n");
    folder.write("tuesday", "a\nb\n");
    assert_eq!(["monday", "tuesday", "monday", "tuesday"].map(|day| taken(&folder, day)), ["1:a", "1:a 2:b", "", ""]);
    assert!(folder.shell("mkdir copy; cp m.afsm s monday copy").status.success());
    assert_eq!(
        crate::support::afsmc_in(&folder.0.path().join("copy"), &format!("{STORED} --text say --input monday"), "")
            .json()
            .len(),
        1
    );
    for _ in 0..2 {
        assert_eq!(
            fields(&folder.afsmc(&format!("{STORED} --text say"), "a").json(), "say", "text"),
            ["a"],
            "a pipe has no place"
        );
    }
}

#[test]
fn a_change_far_back_in_a_large_old_file_is_noticed() {
    let folder = machine(LISTENER);
    let lines = format!("{}\n", "x".repeat(999)).repeat(200);
    folder.write("in", &lines);
    // From this age on, a file's times may vouch for it.
    std::thread::sleep(std::time::Duration::from_millis(2_100));
    let count = || taken(&folder, "in").split_terminator(' ').count();
    assert_eq!([count(), count()], [200, 0]);
    folder.write("in", lines.clone() + "more");
    assert_eq!([count(), count()], [1, 0]);
    folder.write("in", lines.replacen('x', "y", 1) + "more");
    assert_eq!(folder.afsmc(&format!("{STORED} --text say --input in"), "").status, 2);
    assert_eq!(taken(&folder, "in --from-line 1").split(' ').count(), 201);
}

#[test]
fn a_file_that_may_or_may_not_be_the_same_is_refused_until_the_user_says() {
    for (before, change, afresh, onwards) in [
        ("a\nb", "printf 'c\\nd' >> in", "1:a 2:bc 3:d", "3:d"),
        ("a\nb\n", "printf 'a\\nbc\\n' > in", "1:a 2:bc", ""),
        ("a\nb\n", "printf 'x\\nb\\nc\\n' > in", "1:x 2:b 3:c", "3:c"),
        ("a\nb\n", "echo a > in", "1:a", ""),
        ("a\nb\n", "printf 'a\\nb\\nc\\n' > new; mv new in", "1:a 2:b 3:c", "3:c"),
    ] {
        for (line, expected) in [(1, afresh), (3, onwards)] {
            let folder = machine(LISTENER);
            folder.write("in", before);
            assert_eq!(taken(&folder, "in"), "1:a 2:b");
            assert!(folder.shell(change).status.success());
            let refusal = folder.afsmc(&format!("{STORED} --text say --input in"), "");
            assert!(
                refusal.status == 2 && refusal.out.is_empty() && refusal.err.contains("--from-line"),
                "{refusal:?}"
            );
            assert_eq!(
                [taken(&folder, &format!("in --from-line {line}")), taken(&folder, "in")],
                [expected, ""],
                "{change}"
            );
        }
    }
}

#[test]
fn half_an_object_is_taken_again_once_it_is_whole() {
    let folder = machine(LISTENER);
    folder.write("in", r#"{"event": "say", "te"#);
    assert_eq!(folder.afsmc(&format!("{STORED} --input in"), "").status, 1);
    folder.write("in", r#"{"event": "say", "text": "a"}"#);
    assert_eq!(fields(&folder.afsmc(&format!("{STORED} --input in"), "").json(), "say", "text"), ["a"]);
}

#[test]
fn a_store_that_is_copied_with_its_input_goes_on_and_says_where() {
    let folder = machine(LISTENER);
    folder.write("old/data/in", "a\nb\n");
    let run = "afsmc run ../m.afsm --text say --input data/in --store state/s --format json";
    let script =
        format!("cd old; mkdir state; {run} &> /dev/null; cp -r . ../new; cd ../new; echo c >> data/in; {run}");
    let output = folder.shell(&script);
    let (out, err) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(out.lines().count() == 2 && err.contains("`data/in` is read from line 3"), "{out}{err}");
}
