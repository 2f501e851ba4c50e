//! DOT, as the real Graphviz draws it.

use super::{assert_awkward_is_shown, machines, picture};
use crate::support::Folder;
use std::process::Command;

#[test]
#[ignore = "needs Graphviz"]
fn graphviz_draws_every_example_without_a_warning() {
    for path in machines() {
        let folder = Folder::with(&[("m.dot", &picture(&path, "dot"))]);
        let output = Command::new("dot").args(["-Tsvg", "m.dot"]).current_dir(folder.0.path()).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{path:?}: {output:?}");
        if path.ends_with("awkward.afsm") {
            let svg = String::from_utf8(output.stdout).unwrap();
            let document = roxmltree::Document::parse(&svg[svg.find("<svg").unwrap()..]).unwrap();
            let texts = document.descendants().filter(|element| element.has_tag_name("text"));
            assert_awkward_is_shown(&texts.flat_map(|element| element.text()).collect::<String>());
        }
    }
}
