//! `afsmc fmt`: its style, what it keeps, and how it treats files.

use crate::random::machines::Writer;
use crate::support::{Folder, afsmc_in, compiled, files, read, root};
use afsmc_compiler::listing::table_text;
use afsmc_grammar::TokenKind;
use fastrand::Rng;
use std::collections::HashSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

const UNTIDY: &str = "machine m;event go\nstate a{on go->a}";
const TIDY: &str = "machine m\n\nevent go\n\nstate a {\n  on go -> a\n}\n";

fn formatted(source: &str) -> Option<String> {
    afsmc_compiler::format(Path::new("m.afsm"), source.as_bytes()).ok()
}

fn machines_below(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let found = paths.flat_map(|path| if path.is_dir() { machines_below(&path) } else { vec![path] });
    let mut found: Vec<_> = found.filter(|path| path.extension().is_some_and(|own| own == "afsm")).collect();
    found.sort();
    found
}

/// A source's lines as tokens, without its comments. Nothing, if a text goes on over a line end.
fn tokens(source: &str) -> Option<Vec<Vec<&str>>> {
    const SIGNS: [&str; 7] = ["..=", "..", "->", "==", "!=", "<=", ">="];
    fn of_line(line: &str) -> Option<Vec<&str>> {
        let (mut rest, mut tokens) = (line.trim_start(), Vec::new());
        while !rest.is_empty() && !rest.starts_with("//") {
            let is_word = |at: usize, c: char| {
                let is_inside = c == '.' && !rest[at..].starts_with("..")
                    || c == '-' && (tokens.last() == Some(&"allow") || rest[..at].ends_with("1e"));
                c.is_alphanumeric() || c == '_' || is_inside
            };
            let length = if let Some(text) = rest.strip_prefix('"') {
                // Quotes may stand inside `{..}`, so everything up to the line's last one stays as it is.
                text.rfind('"')? + 2
            } else {
                let word = rest.char_indices().find(|&(at, c)| !is_word(at, c)).map_or(rest.len(), |(at, _)| at);
                word.max(SIGNS.iter().find(|sign| rest.starts_with(**sign)).map_or(1, |sign| sign.len()))
            };
            tokens.push(&rest[..length]);
            rest = rest[length..].trim_start();
        }
        Some(tokens)
    }
    source.lines().map(of_line).collect()
}

/// The same tokens with other space between them. `line_end` is asked wherever the grammar lets a line end.
fn relaid(source: &str, random: &mut Rng, mut line_end: impl FnMut(&mut Rng) -> Option<String>) -> String {
    const BEFORE: [&str; 9] = ["{", "}", ")", "]", "->", "and", "or", "implies", "like"];
    const AFTER: [&str; 14] = ["{", "(", "[", ",", ":", ";", "=", "and", "or", "implies", "not", "==", "!=", "<="];
    let names = afsmc_grammar::tokens(source).into_iter().filter(|(_, kind)| *kind == TokenKind::Name);
    let names: HashSet<_> = names.map(|(range, _)| source[range].as_ptr()).collect();
    let mut text = String::new();
    for written in tokens(source).unwrap() {
        // A name may be spelled as a keyword.
        let is_name = |token: &str| names.contains(&token.as_ptr());
        let line: Vec<_> = written.iter().map(|&token| if is_name(token) { "NAME" } else { token }).collect();
        for (position, token) in line.iter().enumerate() {
            text += random.choice([" ", "  ", "\t", " \u{a0}"]).unwrap();
            text += written[position];
            let next = line.get(position + 1).copied();
            let is_clause = next == Some("if")
                && ["on", "after", "always", "decide"].contains(&line[0])
                && position < 3
                && *token != "after";
            let is_one_line = next == Some("->") && line.contains(&"history")
                || *token == ":" && position > 1 && ["var", "let", "param"].contains(&line[position - 2])
                || line[position.saturating_sub(2)..=position]
                    .windows(2)
                    .any(|pair| matches!(pair, ["text" | "value" | "ok", "("]));
            let may_end = AFTER.contains(token) || next.is_some_and(|next| BEFORE.contains(&next)) || is_clause;
            if next.is_none() || may_end && !is_one_line {
                text += &line_end(random).unwrap_or_default();
            }
        }
        if !text.ends_with('\n') || line.is_empty() {
            text += random.choice(["\n", "\r\n", " \n"]).unwrap();
        }
    }
    text
}

/// Formats a source as it is, with other spacing, and with comments in some and in all of its gaps.
fn check_every_layout(source: &str, seed: u64) {
    let meaning = |source: &str| compiled(source, &[]).program.map(|program| table_text(&program.table));
    let (table, random) = (meaning(source), &mut Rng::with_seed(seed));
    let check = |before: &str| {
        let after = formatted(before).unwrap_or_else(|| panic!("seed {seed}: it refuses\n{before}"));
        assert_eq!(meaning(&after), table, "seed {seed}:\n{before}");
        assert_eq!(formatted(&after).as_ref(), Some(&after), "seed {seed}:\n{before}");
        assert!(after.lines().all(|line| line == line.trim_end()) && !after.contains("\n\n\n"), "{after}");
        after
    };
    check(source);
    if tokens(source).is_none() {
        return;
    }
    let plain = check(&relaid(source, random, |_| None));
    let broken = relaid(source, random, |random| random.bool().then(|| "\n".into()));
    assert_eq!(formatted(&broken), Some(plain), "seed {seed}: line ends changed the style of\n{broken}");
    for share in [0.1, 1.0] {
        let mut count = 0;
        let after = check(&relaid(source, random, |random| {
            (random.f64() < share).then(|| {
                count += 1;
                let (before, after) = (random.choice([" ", "\n", "\n\n"]), random.choice(["\n", " \n\n"]));
                format!("{}// \"{{ №{count}.{}", before.unwrap(), after.unwrap())
            })
        }));
        let kept = after.split('№').skip(1).map(|rest| rest.split_once(".\n").unwrap().0.parse::<u32>().unwrap());
        assert!(kept.eq(1..=count), "seed {seed}:\n{after}");
    }
}

fn check_files(paths: impl Iterator<Item = PathBuf>, at_least: usize) {
    let is_well_formed = |source: &String| afsmc_grammar::parse_file(source, 0).errors.is_empty();
    let (good, bad): (Vec<_>, Vec<_>) = paths.map(read).partition(is_well_formed);
    assert!(good.len() >= at_least && bad.iter().all(|source| formatted(source).is_none()));
    (0..).zip(good).for_each(|(seed, source)| check_every_layout(&source, seed));
}

#[test]
fn the_style_is_as_its_snapshots() {
    for path in files("tests/formatting", "afsm") {
        let settings = (root().join("tests/formatting"), path.file_stem().unwrap().to_str().unwrap());
        insta::with_settings!({ snapshot_path => settings.0, prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(settings.1, formatted(&read(&path)).unwrap());
        });
    }
}

#[test]
fn random_machines_keep_their_table_and_comments_in_every_layout() {
    (0..60).for_each(|seed| check_every_layout(&Writer::machine(seed), seed));
    (60..80).for_each(|seed| check_every_layout(&crate::random::forms::pair(seed)[1], seed));
}

#[test]
fn our_machines_keep_their_table_and_comments_in_every_layout() {
    let folders = ["examples", "tests", "bench/machines", "bench/tasks", "compiler"];
    check_files(folders.iter().flat_map(|folder| machines_below(&root().join(folder))), 90);
}

#[test]
#[ignore = "needs ../shared/cases"]
fn outside_machines_keep_their_table_and_comments_in_every_layout() {
    check_files(machines_below(&root().join("../shared/cases")).into_iter(), 80);
}

#[test]
fn every_example_is_formatted() {
    let paths = machines_below(&root().join("examples"));
    let names: Vec<_> = paths.iter().map(|path| path.strip_prefix(root()).unwrap().to_str().unwrap()).collect();
    let output = afsmc_in(root(), &format!("fmt --check {}", names.join(" ")), "");
    assert_eq!(output.status, 0, "run `afsmc fmt` on these:\n{}{}", output.out, output.err);
}

#[test]
fn it_rewrites_what_it_can_and_leaves_mistakes_alone() {
    let windows = format!("\u{feff}{}", TIDY.replace('\n', "\r\n").replace("  ", "\t"));
    let broken = "machine m\nstate   a { on -> }\n";
    let before = [
        ("bad.afsm", broken),
        ("a.afsm", UNTIDY),
        ("windows.afsm", &windows),
        ("used.afsm", "op  o"),
        ("tidy.afsm", TIDY),
    ];
    let (folder, names) = (Folder::with(&before), before.map(|(name, _)| name));
    let contents = || names.map(|name| read(folder.0.path().join(name)));

    let check = folder.afsmc(&format!("fmt --check {}", names.join(" ")), "");
    assert_eq!(check.out, "a.afsm:1: not formatted\nwindows.afsm:1: not formatted\nused.afsm:1: not formatted\n");
    assert_eq!((check.status, contents()), (1, before.map(|(_, text)| text.to_owned())));

    let output = folder.afsmc(&format!("fmt {}", names.join(" ")), "");
    assert!(output.status == 1 && output.err.contains("bad.afsm:2:16"), "{output:?}");
    assert_eq!(contents(), [broken, TIDY, TIDY, "op o\n", TIDY]);
    assert_eq!(folder.afsmc("fmt --check a.afsm", "").status, 0);
    assert_eq!(folder.afsmc("fmt missing.afsm", "").status, 2);
}

#[test]
fn it_formats_standard_input() {
    let run = |arguments, input| {
        let output = afsmc_in(root(), arguments, input);
        (output.status, output.out)
    };
    assert_eq!(run("fmt -", UNTIDY), (0, TIDY.into()));
    assert_eq!(run("fmt -", " \n\n"), (0, String::new()));
    assert_eq!(run("fmt -", "state {"), (1, String::new()));
    assert_eq!(run("fmt --check -", TIDY), (0, String::new()));
    assert_eq!(run("fmt --check -", &TIDY.replace("-> ", "->")), (1, "<stdin>:6: not formatted\n".into()));
}

#[test]
fn it_keeps_permissions_and_links() {
    let folder = Folder::with(&[("real.afsm", UNTIDY), ("one.afsm", UNTIDY), ("locked.afsm", UNTIDY)]);
    let path = |name| folder.0.path().join(name);
    std::fs::set_permissions(path("real.afsm"), PermissionsExt::from_mode(0o640)).unwrap();
    std::fs::set_permissions(path("locked.afsm"), PermissionsExt::from_mode(0o444)).unwrap();
    std::os::unix::fs::symlink("real.afsm", path("link.afsm")).unwrap();
    std::fs::hard_link(path("one.afsm"), path("other.afsm")).unwrap();

    let output = folder.afsmc("fmt link.afsm one.afsm locked.afsm", "");
    assert!(output.status == 2 && output.err.contains("read-only"), "{output:?}");
    assert_eq!(["real.afsm", "other.afsm", "locked.afsm"].map(|name| read(path(name))), [TIDY, TIDY, UNTIDY]);
    assert!(path("link.afsm").is_symlink());
    assert_eq!(path("real.afsm").metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(std::fs::read_dir(folder.0.path()).unwrap().count(), 5);
}

#[test]
fn a_file_at_the_limits_is_formatted() {
    let nest =
        |open: &str, inner: &str, close: &str, count| format!("{}{inner}{}", open.repeat(count), close.repeat(count));
    let block = format!("entry {{ x = {} }}", nest("(", "1", ")", 398));
    let source = format!("{}\nlet sum = 1{}", nest("state s {", &block, "}", 127), " + 1".repeat(398));
    let once = afsmc_in(root(), "fmt -", &source);
    assert_eq!((once.status, afsmc_in(root(), "fmt --check -", &once.out).status), (0, 0), "{}", once.err);
}

#[test]
fn it_refuses_a_layout_that_would_be_read_differently() {
    // On a line of its own, the second arm would go on with the first one's threshold.
    let source = "decide p { yes >= 0.5; or; no }";
    assert!(afsmc_grammar::parse_file(source, 0).errors.is_empty() && formatted(source).is_none());
}
