//! The numbers that a text names, in digits or in English words.

use std::ops::Range;

const UNITS: [&str; 20] = [
    "zero",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
    "seventeen",
    "eighteen",
    "nineteen",
];
const TENS: [&str; 8] = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"];
const SCALES: [(&str, i128); 6] = [
    ("dozen", 12),
    ("hundred", 100),
    ("thousand", 1_000),
    ("grand", 1_000),
    ("million", 1_000_000),
    ("billion", 1_000_000_000),
];
const ORDINALS: [(&str, &str); 7] = [
    ("first", "one"),
    ("second", "two"),
    ("third", "three"),
    ("fifth", "five"),
    ("eighth", "eight"),
    ("ninth", "nine"),
    ("twelfth", "twelve"),
];
/// After these, "one" stands for a thing.
const DETERMINERS: [&str; 16] = [
    "this", "that", "the", "next", "last", "which", "no", "any", "other", "another", "new", "old", "each", "every",
    "same", "wrong",
];
/// More would not be exact, and is no quantity.
const MOST_DIGITS: usize = 24;

/// A number, exactly: `digits` over ten to the power of `decimals`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Number {
    /// The words that name it.
    pub words: Range<usize>,
    digits: i128,
    decimals: u32,
}

impl Number {
    pub(super) fn as_int(&self) -> Option<i64> {
        let unit = 10i128.pow(self.decimals);
        i64::try_from(self.digits / unit).ok().filter(|_| self.digits % unit == 0)
    }

    pub(super) fn as_float(&self) -> f64 {
        format!("{}e-{}", self.digits, self.decimals).parse().unwrap_or_default()
    }
}

/// `words` are those of [`super::words`].
pub(super) fn numbers(text: &str, words: &[Range<usize>]) -> Vec<Number> {
    let lower: Vec<String> = words.iter().map(|word| text[word.clone()].to_lowercase()).collect();
    let reader = Reader { text, spans: words, words: &lower };
    let (mut all, mut index) = (Vec::new(), 0);
    while index < words.len() {
        let found = reader.in_digits(index).or_else(|| reader.in_words(index));
        index = found.as_ref().map_or(index + 1, |number| number.words.end);
        all.extend(found.map(|number| Number { digits: number.digits * reader.sign(number.words.start), ..number }));
    }
    all
}

struct Reader<'a> {
    text: &'a str,
    spans: &'a [Range<usize>],
    words: &'a [String],
}

impl Reader<'_> {
    fn word(&self, index: usize) -> &str {
        self.words.get(index).map_or("", String::as_str)
    }

    /// Whether no space comes before this word.
    fn is_joined(&self, index: usize) -> bool {
        (1..self.spans.len()).contains(&index) && self.spans[index - 1].end == self.spans[index].start
    }

    fn sign(&self, mut index: usize) -> i128 {
        index -= usize::from(["$", "£", "€"].contains(&self.word(index.wrapping_sub(1))));
        let before = index.wrapping_sub(1);
        // A hyphen that follows a word or a number is no sign.
        let is_hyphen =
            self.is_joined(before) && self.text[..self.spans[before].start].ends_with(char::is_alphanumeric);
        let is_sign = ["-", "−"].contains(&self.word(before)) && self.is_joined(index) && !is_hyphen;
        if is_sign || ["minus", "negative"].contains(&self.word(before)) { -1 } else { 1 }
    }

    fn in_digits(&self, index: usize) -> Option<Number> {
        let (mut written, mut end) = (self.word(index).to_owned(), index + 1);
        let before = if self.is_joined(index) { self.word(index - 1) } else { "" };
        // Times, dates and codes such as `A12` are no numbers.
        let is_part = |mark: usize, other: usize| {
            [":", "/"].contains(&self.word(mark)) && self.is_joined(mark.max(other)) && is_digits(self.word(other))
        };
        let is_code = before.starts_with(char::is_alphabetic) && !["rs", "usd", "eur", "gbp", "x"].contains(&before);
        if !is_digits(&written)
            || is_code
            || is_part(index + 1, index + 2)
            || is_part(index.wrapping_sub(1), index.wrapping_sub(2)) && self.is_joined(index)
        {
            return None;
        }
        // "2 000", and any groups that a narrow or fixed space sets apart.
        while written.len() <= MOST_DIGITS
            && is_digits(self.word(end))
            && self.word(end).split([',', '.']).next()?.len() == 3
            && !written.contains([',', '.'])
        {
            let gap = &self.text[self.spans[end - 1].end..self.spans[end].start];
            if !(["\u{a0}", "\u{202f}"].contains(&gap) || gap == " " && self.word(end).starts_with('0')) {
                break;
            }
            (written, end) = (written + self.word(end), end + 1);
        }
        if before == "." && !self.is_joined(index - 1) {
            written.insert_str(0, "0.");
        }
        let (digits, decimals) = decimal(&written)?;
        let mut number = Number { words: index..end, digits, decimals };
        while let Some(scale) =
            scale(self.word(end)).or((self.word(end) == "k" && self.is_joined(end)).then_some(1_000))
        {
            end += 1;
            number = Number { words: index..end, digits: number.digits.checked_mul(scale)?, decimals };
        }
        Some(number)
    }

    fn in_words(&self, start: usize) -> Option<Number> {
        let (mut total, mut group, mut end, mut last) = (0i128, 0i128, start, i128::MAX);
        let before = self.word(start.wrapping_sub(1));
        loop {
            // "twenty-one", "a hundred and one"
            let is_link =
                end > start && (self.word(end) == "-" && self.is_joined(end) || self.word(end) == "and" && last >= 100);
            let next = end + usize::from(is_link);
            let ordinal =
                cardinal_of(self.word(next)).filter(|_| end > start && last >= 20 || end == start && before == "the");
            match (small(ordinal.as_deref().unwrap_or(self.word(next))), scale(self.word(next))) {
                (Some(value), _) if last >= 100 || last >= 20 && (1..10).contains(&value) => {
                    (group, last) = (group + value, value)
                }
                (_, Some(scale)) if !is_link && (end > start || before == "a" && self.word(next) != "grand") => {
                    (group, last) = (group.max(i128::from(total == 0)).checked_mul(scale)?, scale.max(100));
                    if scale >= 1_000 {
                        total = total.checked_add(std::mem::take(&mut group))?;
                    }
                }
                _ => break,
            }
            end = next + 1;
            if ordinal.is_some() {
                break;
            }
        }
        let is_pronoun = self.words[start..end] == ["one"]
            && (DETERMINERS.contains(&before) || ["of", "moment", "'s"].contains(&self.word(end)));
        let mut number = Some(Number { words: start..end, digits: total.checked_add(group)?, decimals: 0 })
            .filter(|_| end > start && !is_pronoun)?;
        if self.word(end) == "point" {
            for digit in self.words[end + 1..].iter().take(9).map_while(|word| small(word).filter(|&digit| digit < 10))
            {
                (number.digits, number.decimals) = (number.digits.checked_mul(10)? + digit, number.decimals + 1);
                number.words.end = end + 1 + number.decimals as usize;
            }
        } else if [0, 1, 2].map(|offset| self.word(end + offset)) == ["and", "a", "half"] {
            number = Number { words: start..end + 3, digits: number.digits.checked_mul(10)? + 5, decimals: 1 };
        }
        if let Some(scale) = scale(self.word(number.words.end)).filter(|_| number.decimals > 0) {
            (number.digits, number.words.end) = (number.digits.checked_mul(scale)?, number.words.end + 1);
        }
        Some(number)
    }
}

fn is_digits(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_digit())
}

/// Reads `1,234.5`, `1.234,5`, `1,00,000` and `3,5`. A lone comma before three digits sets thousands apart, and a lone point does not.
fn decimal(written: &str) -> Option<(i128, u32)> {
    let groups: Vec<&str> = written.split([',', '.']).collect();
    let marks: Vec<&str> = written.matches([',', '.']).collect();
    let last = groups[groups.len() - 1];
    let has_point = match marks[..] {
        [] => false,
        [mark] => mark == "." || last.len() != 3 || groups[0] == "0" || groups[0].len() > 3,
        [.., before, mark] => before != mark,
    };
    let whole = &groups[..groups.len() - usize::from(has_point)];
    let digits = groups.concat();
    let is_grouped = whole.len() == 1
        || whole[whole.len() - 1].len() == 3 && whole[1..].iter().all(|group| matches!(group.len(), 2 | 3));
    (is_grouped && digits.len() <= MOST_DIGITS)
        .then(|| Some((digits.parse().ok()?, if has_point { last.len() as u32 } else { 0 })))?
}

fn small(word: &str) -> Option<i128> {
    let tens = || TENS.iter().position(|&name| name == word).map(|place| 10 * place + 20);
    UNITS.iter().position(|&name| name == word).or_else(tens).map(|value| value as i128)
}

fn scale(word: &str) -> Option<i128> {
    SCALES.iter().find(|(name, _)| *name == word).map(|&(_, scale)| scale)
}

fn cardinal_of(ordinal: &str) -> Option<String> {
    let irregular = ORDINALS.iter().find(|(name, _)| *name == ordinal).map(|&(_, cardinal)| cardinal.into());
    irregular
        .or_else(|| ordinal.strip_suffix("ieth").map(|stem| format!("{stem}y")))
        .or_else(|| ordinal.strip_suffix("th").map(String::from))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Vec<f64> {
        numbers(text, &super::super::words(text)).iter().map(Number::as_float).collect()
    }

    #[test]
    fn numbers_are_read_as_people_write_them() {
        for (text, value) in [
            ("shelf 12.", 12.0),
            ("£1,234.50", 1234.5),
            ("1.234,5 €", 1234.5),
            ("3,5", 3.5),
            ("1,00,000", 1e5),
            ("2 000", 2e3),
            ("#7, please", 7.0),
            ("-4°", -4.0),
            ("-$4", -4.0),
            ("minus four", -4.0),
            ("order A-17", 17.0),
            ("5kg", 5.0),
            ("2.5k", 2500.0),
            ("just .5", 0.5),
            ("1 thousand", 1e3),
            ("a thousand", 1e3),
            ("Twenty-One", 21.0),
            ("one hundred and five", 105.0),
            ("two dozen", 24.0),
            ("three thousand two hundred forty", 3240.0),
            ("two point five million", 2.5e6),
            ("two and a half", 2.5),
            ("the 22nd", 22.0),
            ("the twenty third", 23.0),
            ("the fourth", 4.0),
            ("shelf one", 1.0),
            ("zero", 0.0),
        ] {
            assert_eq!(found(text), [value], "{text}");
        }
        assert_eq!([found("5-10"), found("five ten"), found("5 and ten")], [[5.0, 10.0]; 3]);
    }

    #[test]
    fn other_digits_and_words_are_none() {
        for text in [
            "skip this one",
            "wait a second",
            "at 10:30",
            "3/4/2020",
            "v1.2.3",
            "1.2.3",
            "A12",
            "first, go",
            "a grand day",
            &"9".repeat(50),
            &"billion ".repeat(9),
        ] {
            assert_eq!(found(text), [0.0; 0], "{text}");
        }
        let text = "9007199254740993 or 2.50 or 3.0";
        let whole: Vec<_> = numbers(text, &super::super::words(text)).iter().map(Number::as_int).collect();
        assert_eq!(whole, [Some(9_007_199_254_740_993), None, Some(3)]);
    }
}
