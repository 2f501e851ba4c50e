//! English negation: finding it in a clause, and what the clause would say without it.

use super::{is_among, opening, plain, words};

/// Each with what stands for it in the opposite clause.
const CONTRACTIONS: [(&str, &str); 12] = [
    ("dont", ""),
    ("doesnt", ""),
    ("didnt", ""),
    ("isnt", "is"),
    ("arent", "are"),
    ("wasnt", "was"),
    ("havent", "have"),
    ("hasnt", "has"),
    ("shouldnt", "should"),
    ("mustnt", "must"),
    ("neednt", "must"),
    ("wouldnt", "would"),
];
/// After a negation these leave the request standing, as in "I don't know how to pay".
const HARMLESS: [&str; 23] = [
    "know",
    "understand",
    "sure",
    "remember",
    "recall",
    "recognise",
    "recognize",
    "see",
    "seen",
    "find",
    "think",
    "mind",
    "able",
    "work",
    "working",
    "seem",
    "only",
    "happy",
    "like",
    "have",
    "get",
    "received",
    "idea",
];
/// Next to a negation these make it a refusal.
const WISHES: [&str; 17] = [
    "what",
    "want",
    "wanna",
    "need",
    "wish",
    "asking",
    "ask",
    "looking",
    "trying",
    "interested",
    "require",
    "rather",
    "please",
    "must",
    "should",
    "lets",
    "longer",
];

/// What follows one of these is forbidden or declined, wherever in a clause it stands.
const PROHIBITIONS: &str = "not to|you cant|you cannot|you can not|you may not|you might not|you wont|you will not|you shant|\
    you shall not|you are not|youre not|you arent|we wont|we will not|we are not|we arent|can you not|could you not|\
    would you not|rather you didnt|rather you did not|prefer you didnt|prefer you did not|if you didnt|wish you wouldnt|\
    better not|best not|never said|never told|never asked|didnt say|did not say|didnt tell|did not tell|nobody asked|\
    nobody said|nobody told|no one asked|no one said|no one told|forget about|forbid|forbidden|prohibited|refuse to|\
    no point|no way you|anything but|except to|last thing i want|anything except|mistake to|bad idea to|\
    dont have to|do not have to|dont even think|dont think you|do not think you|shouldnt have to|decided against|who told you|who asked you|\
    dont think we|do not think we";
/// They may stand between that and the request.
const LINKS: &str = "to|about|you|allowed|permitted|supposed|meant|going|gonna|trying|in|is|are|should|ever";
/// After a prohibition's words these complain of something, as in "you won't let me pay".
const COMPLAINTS: &str =
    "let|letting|allow|allowing|accept|accepting|give|giving|answer|answering|help|helping|be|believe";

/// A clause with a negation.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Negation {
    /// The clause without it.
    pub affirmative: String,
    /// It forbids or declines, as "don't skip it" does. "It hasn't come" only describes.
    pub is_refusal: bool,
    /// What it covers: the words after it, up to any that give a consequence.
    pub scope: String,
}

/// The first negation in `clause` that may turn a request round.
pub(crate) fn negation(clause: &str) -> Option<Negation> {
    let spans = words(clause);
    let words: Vec<String> = spans.iter().map(|span| plain(&clause[span.clone()])).collect();
    let word = |index: usize| words.get(index).map_or("", String::as_str);
    let scope = |first: usize| {
        let end = (first..words.len()).find(|&at| is_among("so|because|therefore", word(at)));
        clause[spans[first].start..end.map_or(clause.len(), |end| spans[end].start)].trim_end().to_owned()
    };
    let prohibited = (0..words.len()).find_map(|index| {
        let first =
            (index + opening(PROHIBITIONS, &words[index..])?..words.len()).find(|&at| !is_among(LINKS, word(at)))?;
        (!HARMLESS.contains(&word(first)) && !is_among(COMPLAINTS, word(first))).then_some(first)
    });
    if let Some(first) = prohibited {
        return Some(Negation {
            affirmative: clause[spans[first].start..].into(),
            is_refusal: true,
            scope: scope(first),
        });
    }
    (0..words.len()).find_map(|index| {
        let [before, own, next] = [index.wrapping_sub(1), index, index + 1].map(word);
        // The words to take out, and what to put in their place.
        let (first, last, kept) = match (before, own, next, word(index + 2)) {
            ("can" | "could" | "will" | "why" | "or" | "if", "not", ..) => return None,
            (_, "no", "need" | "reason", "to" | "for") | (_, "under", "no", "circumstances") => (index, index + 2, ""),
            (_, "no", "longer" | "more", _) | (_, "refrain", "from", _) | (_, "hold", "off", _) => {
                (index, index + 1, "")
            }
            ("do" | "does" | "did", "not", ..) => (index - 1, index, ""),
            // A "no" with a mark after it is an answer.
            (_, "no", ..)
                if !clause[spans[index].end..].starts_with(' ') || ["i", "you", "it", "thanks"].contains(&next) =>
            {
                return None;
            }
            (_, "not" | "never" | "no" | "avoid", ..) => (index, index, ""),
            _ => (index, index, CONTRACTIONS.iter().find(|(short, _)| *short == own)?.1),
        };
        let following = (last + 1..).map(word).find(|word| !["really", "even", "ever", "quite"].contains(word))?;
        if following.is_empty()
            || following == "forget" && word(last + 2) == "to"
            || HARMLESS.contains(&following) && (first > 0 || following != "get")
        {
            return None;
        }
        let opens = first == 0
            || clause[..spans[first].start].trim_end().ends_with([',', '-', ':'])
            || ["just", "and", "but", "so", "ok"].contains(&word(first - 1));
        // "I can insert it but not tap it" goes on describing.
        let opens = opens && (word(first.wrapping_sub(1)), word(first)) != ("but", "not");
        let is_order = opens && !["didnt", "doesnt", "did", "does", "havent", "hasnt", "isnt"].contains(&word(first))
            || ["shouldnt", "mustnt", "neednt"].contains(&own);
        let is_refusal =
            is_order || [word(first.wrapping_sub(1)), next, following].iter().any(|word| WISHES.contains(word));
        let parts = [clause[..spans[first].start].trim_end(), kept, clause[spans[last].end..].trim_start()];
        Some(Negation {
            affirmative: parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" "),
            is_refusal,
            scope: scope(last + 1),
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_negation_is_taken_out() {
        for (clause, affirmative, is_refusal) in [
            ("Don’t skip this one", "skip this one", true),
            ("please do NOT stop", "please stop", true),
            ("no need to recharge", "recharge", true),
            ("I dont want a refund", "I want a refund", true),
            ("you mustn't go", "you must go", true),
            ("I no longer need it", "I need it", true),
            ("I can insert it but not tap it", "I can insert it but tap it", false),
            ("I told you not to skip it", "skip it", true),
            ("you can't resume now", "resume now", true),
            ("You're not allowed to move", "move", true),
            ("I'd rather you didn't charge", "charge", true),
            ("who told you to go?", "go?", true),
            ("nobody asked you to stop", "stop", true),
            ("I haven't lost it", "I have lost it", false),
        ] {
            let found = negation(clause).unwrap();
            assert_eq!((found.affirmative.as_str(), found.is_refusal), (affirmative, is_refusal));
        }
        assert_eq!(negation("stop it's not clear yet so wait").unwrap().scope, "clear yet");
        for clause in [
            "don't forget to stop",
            "I do not know my PIN",
            "I can't pay",
            "No, stop",
            "why not stop",
            "you won't let me pay",
            "I can't find it",
            "a note",
            "not",
        ] {
            assert_eq!(negation(clause), None, "{clause}");
        }
    }
}
