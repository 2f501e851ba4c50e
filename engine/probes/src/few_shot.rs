//! The conversation that puts a question to a chat model: instructions, worked examples, the arguments.

use serde_json::{Value, json};

use crate::question::{Choice, Labelled, Question};

/// The most examples in a prompt, and the most bytes of them. Servers often hold only 4,096 tokens.
const MOST_SHOWN: usize = 24;
const MOST_SHOWN_BYTES: usize = 4000;

/// A question's messages, open where its arguments go.
pub struct FewShotPrompt {
    instructions: String,
    labels: Vec<String>,
    /// Each worked example's arguments and answer.
    shown: Vec<(Vec<String>, String)>,
}

impl FewShotPrompt {
    /// `names` are those of the classes. The first `examples` that fit are shown.
    pub fn new(question: &Question, choices: &[Choice], names: &[String], examples: &[Labelled]) -> Self {
        let mut instructions = question.ask.clone();
        if !choices.is_empty() {
            instructions += "\nReply with exactly one of these names, and nothing else.";
        }
        for (index, name) in names.iter().enumerate() {
            let meaning = choices.get(index).map_or("none of the others", |choice| &choice.meaning);
            instructions += &format!("\n- {name}{}{meaning}", if meaning.is_empty() { "" } else { ": " });
        }
        let mut room = MOST_SHOWN_BYTES;
        let fits = |(_, args): &&Labelled| {
            room.checked_sub(args.iter().map(String::len).sum()).map(|left| room = left).is_some()
        };
        let shown = examples.iter().filter(fits).take(MOST_SHOWN);
        Self {
            instructions: defused(&instructions),
            labels: question.params.iter().map(|name| argument_label(name)).collect(),
            shown: shown.map(|(class, args)| (args.clone(), names[*class].clone())).collect(),
        }
    }

    /// Whether these arguments are among its worked examples.
    pub fn shows(&self, args: &[String]) -> bool {
        self.shown.iter().any(|(shown, _)| shown == args)
    }

    /// The messages for `args`. A worked example with the arguments `hidden` is left out.
    pub fn messages(&self, args: &[String], hidden: Option<&[String]>) -> Vec<Value> {
        let turn = |role, content: &str| json!({"role": role, "content": content});
        if self.labels.is_empty() {
            return vec![turn("user", &self.instructions)];
        }
        let asking = |args: &[String]| {
            let lines = self.labels.iter().zip(args).map(|(label, arg)| format!("{label}: \"{}\"", defused(arg)));
            turn("user", &lines.collect::<Vec<_>>().join("\n"))
        };
        let mut messages = vec![turn("system", &self.instructions)];
        for (args, name) in self.shown.iter().filter(|(args, _)| Some(args.as_slice()) != hidden) {
            messages.extend([asking(args), turn("assistant", name)]);
        }
        messages.push(asking(args));
        messages
    }
}

/// One example of each class, then a second of each, and so on. `examples` are sorted by class.
pub fn round_robin(examples: &[Labelled]) -> Vec<Labelled> {
    let mut ranked = Vec::new();
    for class in examples.chunk_by(|a, b| a.0 == b.0) {
        // Multiples of the golden ratio spread evenly, so the first few do not all start alike.
        let mut spread: Vec<_> = (1u32..).map(|index| index.wrapping_mul(0x9e37_79b9)).zip(class).collect();
        spread.sort_unstable();
        ranked.extend(spread.into_iter().map(|(_, example)| example.clone()).enumerate());
    }
    ranked.sort_by_key(|&(turn, _)| turn);
    ranked.into_iter().map(|(_, example)| example).collect()
}

/// Servers turn the spelling of a control token into that token, wherever it stands. They have the
/// forms `<|end|>`, `</s>` and `[INST]`, which a zero-width space breaks.
fn defused(text: &str) -> String {
    let (mut safe, mut letters) = (String::new(), text.chars().peekable());
    while let Some(letter) = letters.next() {
        safe.push(letter);
        let opens = |next: &char| !next.is_whitespace() && !next.is_ascii_digit();
        if matches!(letter, '<' | '[') && letters.peek().is_some_and(opens) {
            safe.push('\u{200b}');
        }
    }
    safe
}

/// `user_reply` becomes `User reply`.
pub fn argument_label(name: &str) -> String {
    let mut letters = name.chars().map(|letter| if letter == '_' { ' ' } else { letter });
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
