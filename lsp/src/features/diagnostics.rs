//! The findings of every open document, by the file that each points into.

use super::Subject;
use crate::client::Report;
use crate::vfs::Vfs;
use crate::workspace::Workspace;
use afsmc_compiler::{Code, Diagnostic as Finding, render};
use lsp_types::{Diagnostic, DiagnosticRelatedInformation, DiagnosticSeverity, DiagnosticTag, Uri};
use std::collections::HashMap;

pub(crate) fn reports(workspace: &Workspace) -> HashMap<Uri, Report> {
    let open = workspace.documents.values();
    let mut reports: HashMap<_, _> = open
        .clone()
        .map(|document| (document.uri.clone(), Report { version: Some(document.version), ..Report::default() }))
        .collect();
    for subject in open.filter_map(|document| Subject::of(workspace, document)) {
        let Subject { document, snapshot, .. } = subject;
        let proved = document.proof.iter().flat_map(|proof| &proof.findings);
        for finding in snapshot.analysis.diagnostics.iter().chain(proved) {
            let uri = match snapshot.place(finding.span) {
                _ if subject.holds(finding.span) => document.uri.clone(),
                // A library shows only its own, and not those of the machine that it is seen through.
                _ if snapshot.root != document.path => continue,
                Some((file, _)) => workspace.uri(file),
                None => document.uri.clone(),
            };
            let (shown, diagnostic) = (&mut reports.entry(uri).or_default().diagnostics, diagnostic(subject, finding));
            // Several machines may find the same in a file that they share.
            if !shown.contains(&diagnostic) {
                shown.push(diagnostic);
            }
        }
        reports.entry(document.uri.clone()).or_default().diagnostics.extend(error_elsewhere(subject));
    }
    reports
}

/// Without this, a machine would look fine while an error in a file that it reads keeps it from being proved.
fn error_elsewhere(subject: Subject<'_>) -> Option<Diagnostic> {
    let Subject { workspace, document, snapshot } = subject;
    let mut findings = snapshot.analysis.diagnostics.iter().filter(|_| snapshot.root == document.path);
    let error = findings.find(|finding| finding.is_error() && !subject.holds(finding.span))?;
    let location = snapshot.location(workspace, error.span)?;
    Some(Diagnostic {
        range: Default::default(),
        message: format!("in {}: {}", snapshot.file_and_line(error.span), error.in_brief()).into(),
        related_information: Some(vec![DiagnosticRelatedInformation { location, message: "the error is here".into() }]),
        ..diagnostic(subject, error)
    })
}

fn diagnostic(Subject { workspace, snapshot, .. }: Subject<'_>, finding: &Finding) -> Diagnostic {
    let related = finding.related.iter().filter_map(|(span, label)| {
        Some(DiagnosticRelatedInformation { location: snapshot.location(workspace, *span)?, message: label.clone() })
    });
    let is_needless = matches!(finding.code, Code::Unused | Code::UnreachableState | Code::DeadTransition);
    Diagnostic {
        // One that points into `std` goes to the top of the file.
        range: snapshot.place(finding.span).map(|_| snapshot.range(finding.span)).unwrap_or_default(),
        severity: Some(if finding.is_error() { DiagnosticSeverity::Error } else { DiagnosticSeverity::Warning }),
        code: Some(lsp_types::Code::String(finding.code.name().into())),
        source: Some("afsmc".into()),
        message: render::plain(finding).into(),
        tags: is_needless.then(|| vec![DiagnosticTag::Unnecessary]),
        related_information: Some(related.collect::<Vec<_>>()).filter(|related| !related.is_empty()),
        ..Diagnostic::default()
    }
}
