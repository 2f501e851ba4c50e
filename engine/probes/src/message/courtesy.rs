//! Greetings, thanks and signatures. One that is missed here is still passed over as a sentence that asks for nothing.

use std::ops::Range;

use super::{is_among, opening, plain, span_of, words};

const GREETINGS: &str = "hi|hello|hey|hiya|dear|greetings|good morning|good afternoon|good evening|good day|morning|\
    to whom it may concern|hallo|guten tag|sehr geehrte|bonjour|hola|buenos días|ciao|olá";
const CLOSINGS: &str = "thanks|thank you|thankyou|thx|many thanks|cheers|regards|best regards|kind regards|warm regards|\
    best wishes|all the best|best|sincerely|yours|with thanks|bye|goodbye|take care|much appreciated|danke|viele grüße|\
    mit freundlichen grüßen|merci|cordialement|gracias|saludos|grazie";
const PLEASANTRIES: &str = "i hope|hope|how are you|sorry to bother|have a|looking forward|i look forward|i appreciate";
/// What else a courtesy may hold, besides names.
const FILLERS: &str = "a|advance|again|all|and|are|assistance|attention|customer|day|doing|email|everyone|faithfully|finds|folks|for|from|\
    going|good|great|guys|having|hearing|help|in|is|lot|lovely|madam|message|much|nice|or|regards|reply|service|sincerely|sir|\
    so|soon|support|team|the|there|this|time|to|today|truly|very|week|weekend|well|you|your|youre";
const FOOTERS: &str = "sent from my|get outlook for|sent via|sent with";
/// After a signature, only a line with one of these is still the writer's.
const AFTERTHOUGHTS: &str = "ps|p|i|im|ive|id|my|me|also";
const MOST_NAMES: usize = 3;
/// In phrases, with any legal notice.
const LONGEST_SIGNATURE: usize = 100;

/// A stretch between two marks, with its words as the lists have them.
struct Phrase<'a> {
    span: Range<usize>,
    written: Vec<&'a str>,
    words: Vec<String>,
    begins_line: bool,
}

/// Whether a text greets, thanks or takes leave.
pub(crate) fn has_courtesy(text: &str) -> bool {
    let words: Vec<String> = words(text).into_iter().map(|word| plain(&text[word])).collect();
    let is_one = |start: usize| {
        words[start] != "best" && [GREETINGS, CLOSINGS].iter().any(|list| opening(list, &words[start..]).is_some())
    };
    (0..words.len()).any(is_one)
}

/// A text without its greeting and its signature. One that has nothing else stays whole.
pub(crate) fn without_courtesies(text: &str) -> String {
    let phrases = phrases(text);
    let Some(first) = phrases.iter().position(|phrase| !phrase.is_courtesy()) else { return text.trim().into() };
    let mut start = if first == 0 { 0 } else { phrases[first].span.start };
    // "Hi my card is gone"
    if let (Some(1), [greeting, next, ..]) =
        (opening("hi|hello|hey|hiya", &phrases[first].words), &phrases[first].written[..])
    {
        let between = &text[span_of(greeting, text).end..span_of(next, text).start];
        start = if between == " " { span_of(next, text).start } else { start };
    }
    let is_long = text[start..].split_whitespace().count() > 4;
    let is_signed = |index: usize| {
        let (phrase, rest) = (&phrases[index], &phrases[index + 1..]);
        let closes = phrase.is_courtesy() || phrase.begins_line && text[phrase.span.clone()].trim() == "--";
        let is_name = |other: &Phrase| other.is_name() || is_long && rest.len() == 1 && other.words.len() == 1;
        let has_name_line = phrase.begins_line && rest.first().is_some_and(|next| next.begins_line && next.is_name());
        closes && (has_name_line || rest.iter().all(|other| other.is_courtesy() || is_name(other)))
    };
    let Some(mut end) = ((first + 1).max(phrases.len().saturating_sub(LONGEST_SIGNATURE))..phrases.len())
        .find(|&index| is_signed(index))
    else {
        return text[start..].trim().into();
    };
    while end > first + 1 && phrases[end - 1].is_courtesy() {
        end -= 1;
    }
    let (body, signature) = text.split_at(phrases[end].span.start);
    let is_afterthought = |line: &&str| {
        let words: Vec<String> = words(line).into_iter().map(|word| plain(&line[word])).collect();
        let is_formula = [FOOTERS, PLEASANTRIES, CLOSINGS].iter().any(|list| opening(list, &words).is_some());
        words.len() > 2 && !is_formula && (line.contains('?') || words.iter().any(|word| is_among(AFTERTHOUGHTS, word)))
    };
    let body = body[start..].trim_end_matches(|mark: char| mark.is_whitespace() || mark == ',').trim_start();
    [body].into_iter().chain(signature.lines().skip(1).filter(is_afterthought)).collect::<Vec<_>>().join("\n")
}

fn phrases(text: &str) -> Vec<Phrase<'_>> {
    let mut ends: Vec<usize> = text
        .match_indices(['\n', ',', '.', '!', '?', ':', ';'])
        .filter(|&(place, mark)| mark == "\n" || text[place + 1..].starts_with(char::is_whitespace))
        .map(|(place, _)| place + 1)
        .collect();
    // A closing may follow a request that has no full stop.
    ends.extend(
        [" Thank", " Many thanks", " Regards", " Best regards", " Kind regards", " Cheers", " - "]
            .iter()
            .flat_map(|closing| text.match_indices(closing))
            .map(|(place, _)| place),
    );
    ends.extend([0, text.len()]);
    ends.sort_unstable();
    let phrase = |&[start, end]: &[usize; 2]| {
        let piece = &text[start..end];
        let written: Vec<&str> = words(piece).into_iter().map(|word| &piece[word]).collect();
        let (words, begins_line) = (written.iter().map(|word| plain(word)).collect(), text[..start].ends_with('\n'));
        (!written.is_empty() || piece.trim() == "--").then_some(Phrase {
            span: start..end,
            written,
            words,
            begins_line,
        })
    };
    ends.array_windows().filter_map(phrase).collect()
}

impl Phrase<'_> {
    fn is_courtesy(&self) -> bool {
        let fits = |list: &str, most_names: usize| {
            opening(list, &self.words).is_some_and(|length| {
                let mut others = (length..self.words.len()).filter(|&index| !is_among(FILLERS, &self.words[index]));
                others.by_ref().take(most_names).all(|index| is_capitalised(self.written[index]))
                    && others.next().is_none()
            })
        };
        let is_footer = opening(FOOTERS, &self.words).is_some() && self.begins_line && self.words.len() <= 7;
        fits(GREETINGS, MOST_NAMES) || fits(CLOSINGS, MOST_NAMES) || fits(PLEASANTRIES, 0) || is_footer
    }

    /// A name, a title or a number to call.
    fn is_name(&self) -> bool {
        let fits = |word: &&str| {
            is_capitalised(word)
                || word.starts_with(|first: char| first.is_ascii_digit())
                || is_among("of|and|van|von|de", word)
        };
        self.written.len() <= 6 && self.written.iter().all(fits)
    }
}

/// Neither "I" nor a shout.
fn is_capitalised(word: &str) -> bool {
    word.starts_with(char::is_uppercase)
        && !is_among("i|im|ive|id", &plain(word))
        && (word.len() < 3 || word.contains(char::is_lowercase))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn greetings_and_signatures_go() {
        for text in [
            "Hello, close my account now Thanks, Alex",
            "hi close my account now, thanks, alex",
            "Dear Mr Lee,\n\nI hope you're well. close my account now\n\nKind regards,\nAnn Ray\nHead of Refunds | +44 20 1234\nThis mail is confidential.",
            "Good morning team! close my account now\r\nThank you in advance!\r\n\r\nSent from my iPhone",
            "close my account now\n-- \nAnn Ray\nwww.ray.test",
        ] {
            assert_eq!(without_courtesies(text), "close my account now", "{text:?}");
        }
    }

    #[test]
    fn no_request_goes_with_them() {
        for text in [
            "Thanks!",
            "Hello there, how are you?",
            "best pizza in town",
            "Go on. Thanks. STOP",
            "It came. Thanks, but I want a refund",
            "hi-fi repair",
            "",
        ] {
            assert_eq!(without_courtesies(text), text);
        }
        assert_eq!(without_courtesies("hi my card is lost, help"), "my card is lost, help");
        assert_eq!(
            without_courtesies("It is lost.\nThanks,\nAnn\nPS: close my account"),
            "It is lost.\nPS: close my account"
        );
    }
}
