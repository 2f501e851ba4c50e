//! Earlier messages that a reply quotes, in the forms that mail programs write.

/// What ends the line that names a quote's author, and the word that begins it.
const ATTRIBUTIONS: [(&str, &str); 7] = [
    ("wrote", "On "),
    ("schrieb", "Am "),
    ("a écrit", "Le "),
    ("escribió", "El "),
    ("ha scritto", "Il "),
    ("schreef", "Op "),
    ("escreveu", "Em "),
];
const LONGEST_ATTRIBUTION: usize = 200;
/// In lower case. They stand between dashes, or before a colon.
const DIVIDERS: [&str; 6] = [
    "original message",
    "forwarded message",
    "previous message",
    "reply above",
    "ursprüngliche nachricht",
    "message d'origine",
];
const HEADERS: [&str; 14] = [
    "from", "sent", "date", "to", "cc", "subject", "reply-to", "von", "gesendet", "an", "betreff", "de", "envoyé",
    "objet",
];

/// What the writer wrote in this message. A text that is all quotation stays whole.
pub fn without_quotes(text: &str) -> String {
    if !text.contains([':', '>', '-']) {
        return text.trim().into();
    }
    let lines: Vec<&str> = text.lines().collect();
    // Headers after this line are those of an earlier message.
    let body = lines.iter().position(|line| header(line).is_none() && !line.trim().is_empty()).unwrap_or(lines.len());
    let is_quoted = |line: &str| line.trim_start().starts_with('>');
    let (mut own, mut index) = (String::new(), 0);
    while let Some(&line) = lines.get(index) {
        index += 1;
        let after = |skipped: usize| lines[index..].iter().skip(skipped).find(|line| !line.trim().is_empty());
        // An attribution may be wrapped.
        let joined = format!("{line} {}", lines.get(index).filter(|next| !is_quoted(next)).unwrap_or(&""));
        let is_header = header(line).is_some()
            && [index.wrapping_sub(2), index]
                .iter()
                .any(|&other| lines.get(other).is_some_and(|line| header(line).is_some()));
        if is_quoted(line) {
            continue;
        } else if let Some(start) = divider(line) {
            own += &line[..start];
            break;
        } else if let Some((start, end)) = attribution(&joined).filter(|&(start, _)| start < line.len()) {
            own += &line[..start];
            let wrapped = usize::from(end > line.len());
            // Where the quote's lines are marked, a reply may follow them.
            if !after(wrapped).is_some_and(|line| is_quoted(line)) {
                break;
            }
            index += wrapped;
        } else if is_header && body < index {
            break;
        } else if let Some((name, value)) = header(line).filter(|(name, _)| is_header || name == "subject") {
            // A reply's subject is that of an earlier message.
            own += if name == "subject" && !value.contains(':') { value } else { "" };
        } else if !(line.trim_end().ends_with(':')
            && after(0).is_some_and(|line| is_quoted(line))
            && line.contains("wrote"))
        {
            own += line;
        }
        own.push('\n');
    }
    (if own.contains(char::is_alphanumeric) { &own } else { text }).trim().into()
}

fn header(line: &str) -> Option<(String, &str)> {
    let (name, value) = line.split_once(':')?;
    let name = name.trim_matches([' ', '*']).to_lowercase();
    HEADERS.contains(&name.as_str()).then_some((name, value.trim()))
}

/// Where a line such as `-----Original Message-----` begins.
fn divider(line: &str) -> Option<usize> {
    let lower = line.to_ascii_lowercase();
    let start = DIVIDERS.iter().find_map(|words| lower.find(words))?;
    let before = line[..start].trim_end();
    let is_alone = ["", "begin"].contains(&lower[..start].trim()) && line.trim_end().ends_with(':');
    if is_alone { Some(0) } else { before.ends_with("--").then(|| before.trim_end_matches('-').len()) }
}

/// Where words such as `On 3 May, Ann wrote:` begin and end.
fn attribution(line: &str) -> Option<(usize, usize)> {
    ATTRIBUTIONS.iter().find_map(|&(verb, opener)| {
        let place = line.find(verb)?;
        let (name, _) = line[place + verb.len()..].split_once(':')?;
        let start = line[..place].rfind(opener).filter(|start| place - start < LONGEST_ATTRIBUTION)?;
        // German and Dutch put the name after the verb.
        let is_closed =
            name.trim().is_empty() || ["schrieb", "schreef"].contains(&verb) && name.len() < LONGEST_ATTRIBUTION;
        is_closed.then_some((start, place + verb.len() + name.len()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_is_left_out_in_each_of_its_forms() {
        for text in [
            "Close it\n\nOn Mon, 3 May 2021 at 10:02, Help <help@bank.test> wrote:\n> Your card\n>> lost",
            "Close it\r\n\r\nOn Mon, 3 May 2021 at 10:02, Help\r\n<help@bank.test> wrote:\r\n\r\nYour card",
            "On Monday, Help wrote:\n> Your card\n\nClose it",
            "Help wrote:\n> Your card\nClose it",
            "Close it On 3 May, Help wrote: > Your card",
            "Close it\n-----Original Message-----\nYour card",
            "Close it ---------- Forwarded message --------- Your card",
            "Close it\nBegin forwarded message:\nYour card",
            "Close it\n\nFrom: Help\nSent: Monday\nSubject: Your card\n\nIt is lost",
            "From: Ann\nSubject: Re: Your card\n\nClose it",
            "Close it\nAm 03.05.2021 um 10:02 schrieb Help:\nYour card",
        ] {
            assert_eq!(without_quotes(text), "Close it", "{text:?}");
        }
    }

    #[test]
    fn the_writers_own_words_stay() {
        for text in [
            "On Monday I wrote to you: no reply",
            "Is 3 > 2?",
            "> all of it",
            "From: home, by bus",
            "my original message - lost",
        ] {
            assert_eq!(without_quotes(text), text);
        }
    }
}
