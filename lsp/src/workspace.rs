//! The open documents, over the files on disk.

use crate::lines::Lines;
use crate::prover::Job;
use crate::snapshot::Snapshot;
use crate::uri::{path_of, uri_of};
use crate::vfs::{Stamp, Vfs, identity_of};
use lsp_types::{TextDocumentContentChangeEvent as Change, Uri};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// Folders that hold nobody's own machines, besides the hidden ones.
const SKIPPED_FOLDERS: [&str; 2] = ["target", "node_modules"];

#[derive(Default)]
pub(crate) struct Workspace {
    pub(crate) folders: Vec<PathBuf>,
    /// By URI.
    pub(crate) documents: BTreeMap<String, Document>,
    /// How many texts the editor has sent.
    revisions: u64,
}

pub(crate) struct Document {
    pub(crate) uri: Uri,
    pub(crate) path: PathBuf,
    /// The same by whichever path the file is reached.
    pub(crate) identity: PathBuf,
    pub(crate) version: i32,
    pub(crate) text: String,
    pub(crate) is_saved: bool,
    revision: u64,
    pub(crate) snapshot: Option<Rc<Snapshot>>,
    /// The proof of that snapshot.
    pub(crate) proof: Option<Job>,
    /// For a library, the machine that it is seen through, once one has been looked for.
    user: Option<Option<PathBuf>>,
}

impl Workspace {
    pub(crate) fn open(&mut self, uri: Uri, version: i32, text: String) {
        self.revisions += 1;
        let (path, revision) = (path_of(&uri), self.revisions);
        let (identity, snapshot, proof, user) = (identity_of(&path), None, None, None);
        let document = Document { uri, path, identity, version, text, is_saved: true, revision, snapshot, proof, user };
        self.documents.insert(document.uri.0.clone(), document);
    }

    pub(crate) fn change(&mut self, uri: &Uri, version: i32, changes: Vec<Change>) {
        let Some(document) = self.documents.get_mut(&uri.0) else { return };
        for change in changes {
            match change {
                Change::TextDocumentContentChangeWholeDocument(whole) => document.text = whole.text,
                Change::TextDocumentContentChangePartial(part) => {
                    let lines = Lines::of(&document.text);
                    let [start, end] = [part.range.start, part.range.end].map(|at| lines.offset(&document.text, at));
                    document.text.replace_range(start..end.max(start), &part.text);
                }
            }
        }
        self.revisions += 1;
        (document.version, document.revision, document.is_saved) = (version, self.revisions, false);
    }

    pub(crate) fn save(&mut self, uri: &Uri) {
        let Some(document) = self.documents.get_mut(&uri.0) else { return };
        (document.is_saved, document.identity) = (true, identity_of(&document.path));
        // Some machine may have come to use it.
        if document.user.take().is_some() {
            document.snapshot = None;
        }
    }

    /// Analyses each document anew whose files have changed, which cancels its proof.
    pub(crate) fn refresh(&mut self) {
        let is_stale =
            |document: &&Document| document.snapshot.as_ref().is_none_or(|snapshot| !snapshot.is_current(self));
        let stale: Vec<String> =
            self.documents.values().filter(is_stale).map(|document| document.uri.0.clone()).collect();
        for uri in stale {
            self.documents.entry(uri.clone()).and_modify(|document| (document.proof, document.snapshot) = (None, None));
            let (snapshot, user) = self.analyse(&self.documents[&uri]);
            self.documents
                .entry(uri)
                .and_modify(|document| (document.snapshot, document.user) = (Some(Rc::new(snapshot)), user));
        }
    }

    /// A library may rely on names from the machine that uses it, so it is analysed as a part of one if there is any.
    fn analyse(&self, document: &Document) -> (Snapshot, Option<Option<PathBuf>>) {
        let alone = Snapshot::take(self, &document.path, &BTreeMap::new());
        if !alone.analysis.is_library {
            return (alone, None);
        }
        let user = match &document.user {
            None => self.machines_reading(BTreeSet::from([&*document.identity])).next(),
            Some(known) => known.as_ref().map(|machine| Snapshot::take(self, machine, &BTreeMap::new())),
        };
        match user.filter(|user| user.file_named(&document.identity).is_some()) {
            Some(user) => {
                let root = user.root.clone();
                (user, Some(Some(root)))
            }
            None => (alone, Some(None)),
        }
    }

    /// The machines that read one of these files: open ones, those in the workspace, and those beside the files.
    pub(crate) fn machines_reading<'a>(&'a self, files: BTreeSet<&'a Path>) -> impl Iterator<Item = Snapshot> + 'a {
        let mut paths: Vec<PathBuf> = self.documents.values().map(|document| document.path.clone()).collect();
        self.folders.iter().for_each(|folder| list_sources(folder, true, &mut paths));
        files.iter().filter_map(|file| file.parent()).for_each(|folder| list_sources(folder, false, &mut paths));
        let mut seen = BTreeSet::new();
        let names_files = move |path: &PathBuf| {
            let identity = identity_of(path);
            let text = seen.insert(identity.clone()).then(|| self.read(&identity).unwrap_or_default());
            text.is_some_and(|text| {
                ["use", "examples"].iter().any(|word| String::from_utf8_lossy(&text).contains(word))
            })
        };
        let snapshots = paths.into_iter().filter(names_files).map(|path| Snapshot::take(self, &path, &BTreeMap::new()));
        snapshots.filter(move |snapshot| {
            !snapshot.analysis.is_library && files.iter().any(|file| snapshot.file_named(file).is_some())
        })
    }

    pub(crate) fn document_at(&self, identity: &Path) -> Option<&Document> {
        self.documents
            .values()
            .filter(|document| document.identity == identity)
            .max_by_key(|document| document.revision)
    }
}

impl Vfs for Workspace {
    fn open_text(&self, identity: &Path) -> Option<&str> {
        self.document_at(identity).map(|document| document.text.as_str())
    }

    fn uri(&self, identity: &Path) -> Uri {
        self.document_at(identity).map_or_else(|| uri_of(identity), |document| document.uri.clone())
    }

    fn stamp(&self, identity: &Path) -> Stamp {
        self.document_at(identity).map_or_else(|| Stamp::on_disk(identity), |document| Stamp::Open(document.revision))
    }
}

/// Adds a folder's `.afsm` files, by name. Links to folders are not followed.
fn list_sources(folder: &Path, goes_deeper: bool, paths: &mut Vec<PathBuf>) {
    let mut entries: Vec<_> = folder.read_dir().into_iter().flatten().flatten().collect();
    entries.sort_by_cached_key(|entry| entry.file_name());
    for entry in entries {
        let (path, name) = (entry.path(), entry.file_name());
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            let is_skipped =
                name.as_encoded_bytes().starts_with(b".") || SKIPPED_FOLDERS.iter().any(|skipped| name == *skipped);
            if goes_deeper && !is_skipped {
                list_sources(&path, true, paths);
            }
        } else if path.extension().is_some_and(|extension| extension == "afsm") {
            paths.push(path);
        }
    }
}
