//! The compiler's analysis of one machine, with the files that it came from.

use crate::lines::Lines;
use crate::vfs::{Stamp, Vfs, identity_of};
use afsmc_compiler::{Analysis, Files, Symbol, analyse};
use afsmc_grammar::ast::Span;
use lsp_types::{Location, Position, Range};
use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

pub(crate) struct Snapshot {
    pub(crate) root: PathBuf,
    pub(crate) analysis: Analysis,
    /// One for each of the analysis's texts.
    files: Vec<File>,
    /// Every file that was asked for, found or not, by the path that named it.
    asked: Vec<(PathBuf, Stamp)>,
}

struct File {
    /// Nothing, for `std`.
    identity: Option<PathBuf>,
    base: u32,
    /// The editor counts a byte order mark that the compiler has dropped.
    has_mark: bool,
    lines: OnceCell<Lines>,
}

/// Texts that stand in for files, by identity.
pub(crate) type Drafts = BTreeMap<PathBuf, String>;

struct Reader<'a> {
    vfs: &'a dyn Vfs,
    drafts: &'a Drafts,
    asked: Vec<(PathBuf, Stamp)>,
}

impl Files for Reader<'_> {
    fn read(&mut self, path: &Path) -> io::Result<(PathBuf, Vec<u8>)> {
        let identity = identity_of(path);
        self.asked.push((path.into(), self.vfs.stamp(&identity)));
        let draft = self.drafts.get(&identity).map(|draft| Ok(draft.clone().into()));
        draft.unwrap_or_else(|| self.vfs.read(&identity)).map(|bytes| (identity, bytes))
    }
}

impl Snapshot {
    pub(crate) fn take(vfs: &dyn Vfs, root: &Path, drafts: &Drafts) -> Self {
        let mut reader = Reader { vfs, drafts, asked: Vec::new() };
        let (_, contents) = reader.read(root).unwrap_or_default();
        let analysis = analyse(root, &contents, &mut reader);
        let paths: BTreeMap<_, _> = reader.asked.iter().map(|(path, _)| (path.to_string_lossy(), path)).collect();
        let file = |(name, _, base)| {
            let identity = paths.get(name).map(|path| identity_of(path));
            let open = identity.as_ref().and_then(|identity| vfs.open_text(identity));
            let has_mark = open.is_some_and(|text| text.starts_with('\u{feff}'));
            File { identity, base, has_mark, lines: OnceCell::new() }
        };
        let files = analysis.sources.texts().map(file).collect();
        Self { root: root.into(), analysis, files, asked: reader.asked }
    }

    pub(crate) fn is_current(&self, vfs: &dyn Vfs) -> bool {
        self.asked.iter().all(|(path, stamp)| vfs.stamp(&identity_of(path)) == *stamp)
    }

    /// The identities of the files that it has read.
    pub(crate) fn identities(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().filter_map(|file| file.identity.as_deref())
    }

    pub(crate) fn file_named(&self, identity: &Path) -> Option<usize> {
        self.files.iter().position(|file| file.identity.as_deref() == Some(identity))
    }

    pub(crate) fn file_of(&self, span: Span) -> usize {
        self.files.partition_point(|file| file.base <= span.start) - 1
    }

    pub(crate) fn text(&self, file: usize) -> &str {
        self.analysis.sources.texts().nth(file).map_or("", |(_, text, _)| text)
    }

    fn lines(&self, file: usize) -> &Lines {
        self.files[file].lines.get_or_init(|| Lines::of(self.text(file)))
    }

    /// A span's file and its bytes there, which is the same in every snapshot.
    pub(crate) fn place(&self, span: Span) -> Option<(&Path, std::ops::Range<usize>)> {
        let file = &self.files[self.file_of(span)];
        Some((file.identity.as_deref()?, span.range_from(file.base)))
    }

    pub(crate) fn span(&self, file: usize, range: std::ops::Range<usize>) -> Span {
        Span { start: self.files[file].base + range.start as u32, end: self.files[file].base + range.end as u32 }
    }

    pub(crate) fn range(&self, span: Span) -> Range {
        let file = self.file_of(span);
        let [start, end] = [span.start, span.end].map(|offset| {
            let Position { line, character } = self.lines(file).position((offset - self.files[file].base) as usize);
            Position { line, character: character + u32::from(line == 0 && self.files[file].has_mark) }
        });
        Range { start, end }
    }

    pub(crate) fn location(&self, vfs: &dyn Vfs, span: Span) -> Option<Location> {
        Some(Location { uri: vfs.uri(self.place(span)?.0), range: self.range(span) })
    }

    /// A place in a few words, for a message.
    pub(crate) fn file_and_line(&self, span: Span) -> String {
        let place = self.analysis.sources.locate(span);
        format!("{}:{}", place.file.rsplit(['/', '\\']).next().unwrap_or_default(), place.line)
    }

    /// The name at a position in a file, with its symbol.
    pub(crate) fn name_at(&self, identity: &Path, mut position: Position) -> Option<(Span, usize)> {
        let file = self.file_named(identity)?;
        position.character =
            position.character.saturating_sub(u32::from(position.line == 0 && self.files[file].has_mark));
        self.analysis.symbols.at(self.files[file].base + self.lines(file).offset(self.text(file), position) as u32)
    }

    pub(crate) fn symbol(&self, position: usize) -> &Symbol {
        &self.analysis.symbols.all[position]
    }

    /// The `///` lines above a symbol's declaration, if it is the first thing on its line.
    pub(crate) fn documentation(&self, symbol: &Symbol) -> Option<String> {
        let span = symbol.extent.or(symbol.span)?;
        let file = self.file_of(span);
        let (text, offset) = (self.text(file), span.range_from(self.files[file].base).start);
        let (above, before) = text[..offset].split_at(self.lines(file).line_start(offset));
        ["", "choice", "let"].contains(&before.trim()).then_some(())?;
        let lines = above.lines().rev().map(str::trim_start).filter(|line| !line.starts_with("allow "));
        let lines = lines.map_while(|line| line.strip_prefix("///"));
        let mut lines: Vec<&str> = lines.map(|line| line.strip_prefix(' ').unwrap_or(line)).collect();
        lines.reverse();
        (!lines.is_empty()).then(|| lines.join("\n"))
    }
}
