//! Every `afsm` block in the docs is checked.
//!
//! A block is a whole machine, unless the line above it is `<!-- added to PATH -->`. If the next block is a
//! `console` one that begins with `$ afsmc`, it must be the real output of that command on the machine;
//! `INSTA_UPDATE=always` writes it. Otherwise the machine must have no finding, and pass its tests.

use crate::support::{Folder, assert_fresh, files, read, root};
use std::ops::Range;

/// The language and the bytes of each fenced block.
pub(crate) fn blocks(page: &str) -> Vec<(&str, Range<usize>)> {
    let fences: Vec<usize> = page.match_indices("\n```").map(|(at, _)| at + 1).collect();
    let block = |pair: &[usize]| {
        let start = pair[0] + page[pair[0]..].find('\n').unwrap() + 1;
        (page[pair[0] + 3..start].trim(), start..pair[1])
    };
    fences.chunks_exact(2).map(block).collect()
}

#[test]
fn every_machine_in_the_docs_does_what_they_say() {
    let mut checked = 0;
    // The reference of findings is put together from their explanations, and the tutorial has a test of its own.
    let pages =
        files("docs", "md").into_iter().filter(|path| !path.ends_with("findings.md") && !path.ends_with("tutorial.md"));
    for path in pages.chain(files("compiler/src/explanations", "md")).chain([root().join("README.md")]) {
        let page = read(&path);
        let (blocks, mut updated) = (blocks(&page), page.clone());
        for (position, (_, code)) in blocks.iter().enumerate().rev().filter(|(_, (language, _))| *language == "afsm") {
            let above = page[..code.start].lines().nth_back(1).unwrap_or_default();
            let base = above.strip_prefix("<!-- added to ").map(|rest| read(rest.trim_end_matches(" -->")));
            let source = base.unwrap_or_default() + &page[code.clone()];
            let shown = blocks
                .get(position + 1)
                .filter(|(language, output)| *language == "console" && page[output.clone()].starts_with("$ afsmc "));
            if let Some((_, output)) = shown {
                let command = page[output.clone()].lines().next().unwrap();
                let file = command.split(' ').find(|word| word.ends_with(".afsm")).unwrap();
                let real = Folder::with(&[(file, &source)]).afsmc(command.trim_start_matches("$ afsmc "), "").out;
                let lines: Vec<&str> = real.lines().map(str::trim_end).collect();
                updated.replace_range(output.clone(), &format!("{command}\n{}\n", lines.join("\n")));
            } else {
                let folder = Folder::with(&[("m.afsm", &source)]);
                for output in
                    ["check m.afsm --deny-warnings", "test m.afsm"].map(|arguments| folder.afsmc(arguments, ""))
                {
                    assert_eq!(output.status, 0, "{path:?}:\n{}{}", output.out, output.err);
                }
            }
            checked += 1;
        }
        assert_fresh(&path, &updated);
    }
    assert!(checked >= 8, "only {checked} blocks were found");
}

#[test]
fn the_readme_shows_the_picture_of_its_machine() {
    let page = read("README.md");
    let (_, code) = blocks(&page).into_iter().find(|(language, _)| *language == "afsm").unwrap();
    let folder = Folder::with(&[("m.afsm", &page[code])]);
    assert_fresh("docs/refunds.svg", &folder.afsmc("graph m.afsm --format svg", "").out);
}

#[test]
fn the_docs_show_the_flaws_of_the_original_robot() {
    let page = read("docs/proofs.md");
    for invariant in ["still_while_ambiguous", "recovers_first", "still_after_a_reset", "trusting_but_still"] {
        assert!(page.contains(&format!("the invariant `{invariant}` can be broken")), "{invariant}");
    }
}
