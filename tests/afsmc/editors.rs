//! What is made for particular editors: the docs' lines in a real Neovim, and the TextMate grammar in VS Code's engine.

use crate::support::{Folder, files, read, root};
use afsmc_grammar::{TokenKind, tokens};
use std::path::Path;
use std::process::Command;

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs Neovim 0.11 or later as `nvim`"]
fn neovim_works_with_the_lines_in_the_docs() {
    let page = read("docs/editors.md");
    let (lines, _) = page.split_once("```lua\n").unwrap().1.split_once("```").unwrap();
    let machine = "machine shop\r\nuse \"common.afsm\"\r\npub var größe: 0..=2 = 0\r\n\
                   on   order { do say(\"😀é {größe}\"); größe = größe + 1 }\r\n";
    let folder = Folder::with(&[
        ("init.lua", lines),
        ("my shop/shop.afsm", machine),
        ("my shop/common.afsm", "/// Someone wants one.\nevent order\nop say(line: text)\n"),
    ]);
    let program = Path::new(env!("CARGO_BIN_EXE_afsmc")).parent().unwrap();
    let mut nvim = Command::new("nvim");
    nvim.current_dir(folder.0.path()).env("PATH", format!("{}:{}", program.display(), std::env::var("PATH").unwrap()));
    nvim.envs(["CONFIG", "DATA", "STATE", "CACHE"].map(|kind| (format!("XDG_{kind}_HOME"), folder.0.path())));
    output_of(nvim.args(["--headless", "-u", "init.lua", "-l"]).arg(root().join("tests/neovim.lua")));

    let expected = "machine shop\n\nuse \"common.afsm\"\npub var count: 0..=2 = 0\n\
                    on order { do say(\"😀é {count}\"); count = min(count + 1, 2) }\n";
    assert_eq!(read(folder.0.path().join("my shop/shop.afsm")), expected.replace('\n', "\r\n"));
}

#[test]
#[ignore = "needs `npm ci` in editors/vscode"]
fn the_textmate_grammar_agrees_with_the_parser() {
    let folders = ["examples", "examples/robot", "tests/machines", "tests/formatting", "tests/proofs", "tests/tables"];
    let paths: Vec<_> = folders.iter().flat_map(|folder| files(folder, "afsm")).collect();
    let highlighted = output_of(Command::new("node").arg(root().join("editors/vscode/scopes.mjs")).args(&paths));
    assert_eq!(highlighted.lines().count(), paths.len());
    let mut differences = Vec::new();
    for (path, line) in paths.iter().zip(highlighted.lines()) {
        let (text, pieces) = (read(path), serde_json::from_str::<Vec<(String, String)>>(line).unwrap());
        let scopes: Vec<&str> =
            pieces.iter().flat_map(|(piece, scope)| piece.bytes().map(|_| scope.as_str())).collect();
        for (range, kind) in tokens(&text) {
            let (word, scope) = (&text[range.clone()], scopes[range.start]);
            let is = |starts: &[&str]| starts.iter().any(|start| scope.starts_with(start));
            let agrees = match kind {
                TokenKind::Keyword => is(&["keyword", "storage", "support", "constant.language"]),
                TokenKind::Name => is(&["entity", "variable", "support", "constant.other"]),
                TokenKind::Number => is(&["constant.numeric"]),
                TokenKind::Text => is(&["string", "constant.character"]),
                TokenKind::Comment => is(&["comment"]),
            };
            if !agrees {
                let line = text[..range.start].matches('\n').count() + 1;
                differences.push(format!("{}:{line}: `{word}` is a {kind:?}, not {scope}", path.display()));
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
