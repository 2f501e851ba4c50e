//! Writes a file in the one style.
//!
//! It walks pest's pairs, which hold every token, and writes them again with new space between them. Of the old
//! layout only comments and blank lines count. `writer` carries those over, and `page` breaks the lines.

mod expr;
mod items;
mod page;
mod writer;

use crate::parser::{Afsm, Rule};
use crate::tokens::comments;
use pest::Parser;
use writer::Writer;

type Pair<'a> = pest::iterators::Pair<'a, Rule>;

/// The formatted text of a file that has no syntax errors, and whose lines end in `\n`.
///
/// Gives nothing if that text would be read as another tree, or with other comments.
pub fn format(text: &str) -> Option<String> {
    let file = parse(text)?;
    let mut writer = Writer::new(text);
    writer.file(&file);
    let formatted = writer.finish();
    (formatted == text || is_the_same(&file, &parse(&formatted)?)).then_some(formatted)
}

fn parse(text: &str) -> Option<Pair<'_>> {
    Afsm::parse(Rule::file, text).ok()?.next()
}

fn is_the_same(before: &Pair<'_>, after: &Pair<'_>) -> bool {
    tree(before).eq(tree(after)) && comment_texts(before).eq(comment_texts(after))
}

/// Each node in order, with the number of its children and, for a token, its text.
fn tree<'a>(file: &Pair<'a>) -> impl Iterator<Item = (Rule, usize, &'a str)> {
    file.clone().into_inner().flatten().filter(is_written).map(|pair| {
        let children = parts(&pair).count();
        (pair.as_rule(), children, if children == 0 { pair.as_str() } else { "" })
    })
}

fn comment_texts<'a>(file: &Pair<'a>) -> impl Iterator<Item = &'a str> {
    comments(file).map(|range| &file.as_str()[range])
}

/// A pair's children, but for those that the style puts in by itself.
fn parts<'a>(pair: &Pair<'a>) -> impl Iterator<Item = Pair<'a>> + use<'a> {
    pair.clone().into_inner().filter(is_written)
}

fn is_written(pair: &Pair<'_>) -> bool {
    !matches!(pair.as_rule(), Rule::comma | Rule::end | Rule::EOI)
}

#[cfg(test)]
mod tests {
    use super::{is_the_same, parse};

    #[test]
    fn a_changed_tree_or_comment_is_noticed() {
        let original = parse("state a { state b } // one\nlet x = [1, \"//\"] // two").unwrap();
        let is_kept = |text| is_the_same(&original, &parse(text).unwrap());
        assert!(is_kept("state a {\nstate b;} // one  \n\nlet x=[1,\n\"//\",] // two\n"));
        assert!(!is_kept("state a { state c } // one\nlet x = [1, \"//\"] // two"));
        assert!(!is_kept("state a { }; state b // one\nlet x = [1, \"//\"] // two"));
        assert!(!is_kept("state a { state b } // one\nlet x = [1, \"//\"]"));
        assert!(!is_kept("state a { state b } // two\nlet x = [1, \"//\"] // one"));
    }
}
