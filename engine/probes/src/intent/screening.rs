//! What the encoders have found out about a message, which holds for any model's answer to it.

use crate::answer::Answer;

/// A message, as the encoders see it.
pub struct Screening {
    /// Their own answer.
    pub(super) answer: Answer,
    /// The arguments, without what is no part of the request.
    pub request: Vec<String>,
    pub(super) is_unlike: bool,
    /// The choices that some clause asks for, by their places as written.
    pub(super) asked: Vec<usize>,
    /// Those that a clause names only to refuse them.
    pub(super) refused: Vec<usize>,
}

impl Screening {
    /// The encoders' answer.
    pub fn answer(&self) -> Answer {
        self.correct(self.answer.clone())
    }

    /// An answer to [`Self::request`], made unsure if the message asks for something else too, or refuses it.
    pub fn correct(&self, mut answer: Answer) -> Answer {
        let Answer::Choice { index, confidence, entropy, probabilities, unlike, .. } = &mut answer else {
            return answer;
        };
        let winner = (0..probabilities.len())
            .fold(*index, |best, other| if probabilities[other] > probabilities[best] { other } else { best });
        let none = |probabilities: &[f64]| (1.0 - probabilities.iter().sum::<f64>()).max(0.0);
        *unlike = self.is_unlike || none(probabilities) > probabilities[winner];
        let rivals: Vec<usize> = self.asked.iter().copied().filter(|&choice| choice != winner).collect();
        if self.refused.contains(&winner) && !self.asked.contains(&winner) {
            // What is refused is "none of these".
            probabilities.iter_mut().for_each(|share| *share /= 4.0);
            *unlike = true;
        } else if !rivals.is_empty() {
            // The requests share the winner's probability, and it stays just ahead.
            let pooled = probabilities[winner] + rivals.iter().map(|&rival| probabilities[rival]).sum::<f64>();
            let each = pooled * 0.99 / (1 + rivals.len()) as f64;
            rivals.iter().for_each(|&rival| probabilities[rival] = each * 0.99);
            probabilities[winner] = each;
        } else {
            return answer;
        }
        *confidence = probabilities[*index];
        *entropy = probabilities
            .iter()
            .chain([&none(probabilities)])
            .filter(|&&share| share > 0.0)
            .map(|share| -share * share.ln())
            .sum();
        answer
    }
}
