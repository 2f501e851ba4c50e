//! Follows the tutorial in an empty folder, block by block.
//!
//! An `afsm` block is a part of the machine as it then stands. A `diff` block edits the machine, or adds to its end. A
//! block under `<!-- saved as NAME -->` becomes that file. A `console` block has real output, and a picture that a
//! command writes is the one in the docs.

use crate::docs::blocks;
use crate::support::{Folder, assert_fresh, read};

const PAGE: &str = "docs/tutorial.md";
const MACHINE: &str = "shop.afsm";

#[test]
fn the_tutorial_is_true_until_it_needs_a_model() {
    assert!(follow(false) >= 6);
}

#[test]
#[ignore = "needs the default model"]
fn the_tutorial_is_true_to_its_end() {
    assert!(follow(true) >= 9);
}

/// Gives how many commands it ran.
fn follow(has_model: bool) -> usize {
    let (page, folder) = (read(PAGE), Folder::with(&[]));
    let machine = || read(folder.0.path().join(MACHINE));
    let (mut fresh, mut copied, mut commands, mut uses_model) = (String::new(), 0, 0, false);
    for (language, range) in blocks(&page) {
        let (block, above) = (&page[range.clone()], page[..range.start].lines().nth_back(1).unwrap());
        uses_model |= block.starts_with("$ afsmc run");
        match language {
            "afsm" => assert!(machine().contains(block), "{block}"),
            "diff" => folder.write(MACHINE, edited(&machine(), block)),
            "console" if uses_model && !has_model => break,
            "console" => {
                let real = session(&folder, block);
                let is_as_shown = uses_model && gist(&real) == gist(block);
                fresh += &(page[copied..range.start].to_owned() + if is_as_shown { block } else { &real });
                (copied, commands) = (range.end, commands + 1);
            }
            _ => folder.write(above.strip_prefix("<!-- saved as ").unwrap().trim_end_matches(" -->"), block),
        }
    }
    assert_fresh(PAGE, &(fresh + &page[copied..]));
    assert_eq!(folder.afsmc(&format!("fmt --check {MACHINE}"), "").status, 0);
    commands
}

fn edited(source: &str, diff: &str) -> String {
    let without =
        |sign| diff.lines().filter(|line| !line.starts_with(sign)).map(|line| format!("{}\n", &line[1..])).collect();
    let (old, new): (String, String) = (without('+'), without('-'));
    if old.is_empty() {
        return format!("{source}\n{new}");
    }
    assert_eq!(source.matches(&old).count(), 1, "{old}");
    source.replace(&old, &new)
}

/// The block's commands, each with what it prints.
fn session(folder: &Folder, block: &str) -> String {
    let mut real = String::new();
    for command in block.lines().filter_map(|line| line.strip_prefix("$ ")) {
        let printed = String::from_utf8(folder.shell(&format!("exec 2>&1; {command}")).stdout).unwrap();
        // Only a model's first use has these.
        let is_lasting =
            |line: &&str| !["Downloading ", "Packing ", "Fitting "].iter().any(|step| line.starts_with(step));
        real += &format!("$ {command}\n");
        real.extend(printed.lines().filter(is_lasting).map(|line| format!("{}\n", line.trim_end())));
        if let Some((_, picture)) = command.split_once(" > ") {
            assert_fresh(format!("docs/{picture}"), &read(folder.0.path().join(picture)));
        }
    }
    real
}

/// A model's figures and times differ a little between processors, and so may the order of the choices that lost.
fn gist(output: &str) -> Vec<&str> {
    let lines = output.lines().filter(|line| !line.contains("··") || line.contains('≥'));
    lines
        .flat_map(|line| line.split(|letter: char| !letter.is_ascii_alphabetic()))
        .filter(|word| word.len() > 2)
        .collect()
}
