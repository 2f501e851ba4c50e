//! An answer's probabilities as bars, each against the threshold of its arm.

use crate::terminal::{DOUBTFUL, FAINT, GOOD, Palette};
use afsmc_runtime::table::Trigger;
use afsmc_runtime::{Content, ProbeId, StateId, Table};

const BAR_CELLS: usize = 20;
/// With more choices than this, only the likeliest get a row.
const MOST_ROWS: usize = 6;

pub(super) fn rows(
    table: &Table,
    probe: ProbeId,
    asker: Option<StateId>,
    answer: &Content,
    palette: Palette,
) -> Vec<String> {
    let Content::Choice { name: winner, confidence, entropy, probabilities, .. } = answer else { return Vec::new() };
    let triggers =
        || asker.into_iter().flat_map(|asker| table.handlers_of(asker)).map(|&arm| &table.handlers[arm].trigger);
    let choices = table.probes[probe].choices.iter().zip(probabilities).enumerate();
    let mut shares: Vec<_> = choices
        .map(|(position, (choice, &share))| {
            (position, &choice.name, if choice.name == *winner { *confidence } else { share })
        })
        .collect();
    shares.sort_by(|one, other| (other.1 == winner).cmp(&(one.1 == winner)).then(other.2.total_cmp(&one.2)));
    let hidden = shares.split_off(shares.len().min(MOST_ROWS));
    let width = shares.iter().map(|(_, name, _)| name.chars().count()).max().unwrap_or_default();
    let mut rows = Vec::new();
    for (position, name, share) in shares {
        let thresholds = || {
            triggers().filter_map(move |trigger| {
                if let Trigger::Choice(choice, threshold) = *trigger {
                    (choice as usize == position).then_some(threshold)
                } else {
                    None
                }
            })
        };
        let threshold = thresholds().find(|&threshold| share >= threshold).or_else(|| thresholds().reduce(f64::min));
        let (style, verdict) = match threshold {
            _ if name != winner || asker.is_none() => (FAINT, String::new()),
            Some(threshold) if share >= threshold => (GOOD, format!(" ≥ {threshold}")),
            Some(threshold) => (DOUBTFUL, format!(" < {threshold}")),
            None => (DOUBTFUL, " has no arm".into()),
        };
        // Rounding must not put a share on the wrong side of its threshold.
        let is_fair = |digits: &usize| {
            threshold.is_none_or(|threshold| {
                format!("{share:.digits$}").parse().is_ok_and(|shown: f64| (shown >= threshold) == (share >= threshold))
            })
        };
        let digits = (2..8).find(is_fair).unwrap_or(8);
        rows.push(
            palette
                .paint(style, format_args!("{name:<width$}  {}  {share:.digits$}{verdict}", bar(share, threshold)))
                .to_string(),
        );
    }
    if !hidden.is_empty() {
        let rest: f64 = hidden.iter().map(|(.., share)| share).sum();
        rows.push(palette.paint(FAINT, format_args!("{} more share {rest:.2}", hidden.len())).to_string());
    }
    if let Some(limit) =
        triggers().find_map(|trigger| if let Trigger::Entropy(limit) = trigger { Some(limit) } else { None })
    {
        rows.push(format!("entropy {entropy:.2} {} {limit}", if entropy > limit { ">" } else { "≤" }));
    }
    rows
}

/// A bar as long as the share, with a mark where the threshold lies.
fn bar(share: f64, threshold: Option<f64>) -> String {
    let cells = |share: f64| (share * BAR_CELLS as f64).round() as usize;
    let mut bar: Vec<char> = (0..BAR_CELLS).map(|cell| if cell < cells(share) { '█' } else { '·' }).collect();
    match threshold {
        Some(threshold) => bar.insert(cells(threshold).min(BAR_CELLS), '|'),
        None => bar.push(' '),
    }
    bar.into_iter().collect()
}
