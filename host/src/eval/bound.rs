//! What a sample shows about a share.

/// The chance that is left of a bound being too high.
const RISK: f64 = 0.05;

/// The share of right answers that `right` of `total` shows with 95% confidence: the one-sided
/// Clopper-Pearson bound.
pub(super) fn at_least(right: usize, total: usize) -> f64 {
    // The chance of so few mistakes, if each answer is right with chance `share`.
    let chance = |share: f64| {
        let (mut log_term, mut sum) = (total as f64 * share.ln(), 0.0);
        for wrong in 0..=total - right {
            sum += log_term.exp();
            log_term += ((total - wrong) as f64 / (wrong + 1) as f64 * (1.0 - share) / share).ln();
        }
        sum
    };
    let (mut low, mut high) = (0.0, 1.0);
    for _ in 0..24 {
        let middle = (low + high) / 2.0;
        *(if chance(middle) < RISK { &mut low } else { &mut high }) = middle;
    }
    low
}

/// How many answers, all right, it takes to show `share`.
pub(super) fn answers_to_show(share: f64) -> usize {
    (RISK.ln() / share.ln()).ceil() as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bound_is_the_exact_one() {
        // With no mistake it is the nth root of the risk; with one right answer, 1 less that of 95%.
        assert!((at_least(20, 20) - RISK.powf(0.05)).abs() < 1e-6);
        assert!((at_least(1, 10) - (1.0 - 0.95f64.powf(0.1))).abs() < 1e-6);
        assert!((at_least(9000, 10_000) - 0.895).abs() < 2e-4);
        assert_eq!([at_least(0, 5), at_least(0, 0)], [0.0; 2]);
        assert!(answers_to_show(0.95) == 59 && at_least(59, 59) >= 0.95 && at_least(58, 58) < 0.95);
    }
}
