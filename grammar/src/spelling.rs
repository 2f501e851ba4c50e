//! Finds the name that someone meant to write.

/// The candidate that `written` is most likely a misspelling of, if any is near enough.
pub fn closest<'a>(written: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST: usize = 100;
    let length = written.chars().count();
    let most_edits = (length / 3).clamp(1, 3);
    let written = written.to_lowercase();
    candidates
        .into_iter()
        .filter(|candidate| length <= LONGEST && candidate.chars().count().abs_diff(length) <= most_edits)
        .map(|candidate| (strsim::osa_distance(&written, &candidate.to_lowercase()), candidate))
        .filter(|&(edits, _)| edits <= most_edits && edits < length)
        .min()
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::closest;

    #[test]
    fn finds_slips_and_no_strangers() {
        let names = ["waiting", "routing", "OK", "a"];
        assert_eq!(closest("wiating", names), Some("waiting"));
        assert_eq!(closest("ok", names), Some("OK"));
        assert_eq!(closest("finished", names), None);
        assert_eq!(closest("b", names), None);
    }
}
