//! Breaks a run of words into lines: a group stays on one line if it fits, and otherwise takes all its breaks.

/// The most characters on a line, but for its comment.
const WIDTH: usize = 120;
const INDENT: &str = "  ";

#[derive(Default)]
pub(super) struct Page<'a> {
    marks: Vec<Mark<'a>>,
    /// The width of everything so far, were it all on one line.
    width: usize,
    groups: Vec<Group>,
    open: Vec<usize>,
    /// The groups that have ended since the last break. What follows them up to the next must fit too.
    ended: Vec<usize>,
}

#[derive(Clone, Copy)]
pub(super) enum Mark<'a> {
    Text(&'a str),
    /// A comment. A line end must follow.
    Comment(&'a str),
    /// A line end if its group is broken, and otherwise this text.
    Break(&'static str),
    /// A text that only a broken group has.
    IfBroken(&'static str),
    /// At least so many line ends. It breaks every group around it.
    Lines(usize),
    Indent,
    Outdent,
    Begin,
    End,
}

/// Where it begins and ends on the one long line.
struct Group {
    start: usize,
    end: usize,
    must_break: bool,
}

impl<'a> Page<'a> {
    pub(super) fn push(&mut self, mark: Mark<'a>) {
        if matches!(mark, Mark::Break(_) | Mark::Lines(_)) {
            self.ended.drain(..).for_each(|group| self.groups[group].end = self.width);
        }
        match mark {
            Mark::Text(text) | Mark::Break(text) => self.width += text.chars().take_while(|&c| c != '\n').count(),
            Mark::Lines(_) => self.break_groups(),
            Mark::Begin => {
                self.open.push(self.groups.len());
                self.groups.push(Group { start: self.width, end: self.width, must_break: false });
            }
            Mark::End => self.ended.extend(self.open.pop()),
            Mark::Comment(_) | Mark::IfBroken(_) | Mark::Indent | Mark::Outdent => {}
        }
        self.marks.push(mark);
    }

    /// Breaks every group that is open.
    pub(super) fn break_groups(&mut self) {
        for &group in self.open.iter().rev() {
            if std::mem::replace(&mut self.groups[group].must_break, true) {
                return;
            }
        }
    }

    pub(super) fn print(mut self) -> String {
        self.push(Mark::Lines(1));
        let (mut out, mut groups, mut broken) = (Printed::default(), self.groups.iter(), Vec::new());
        for mark in self.marks {
            let is_broken = broken.last().is_none_or(|&is_broken| is_broken);
            match mark {
                Mark::Text(text) => out.write(text),
                Mark::Comment(text) => {
                    out.write(if out.line_ends == 0 && !out.text.is_empty() { " " } else { "" });
                    out.write(text);
                }
                Mark::Break(_) if is_broken => out.line_ends = out.line_ends.max(1),
                Mark::Break(text) => out.write(text),
                Mark::IfBroken(text) => out.write(if is_broken { text } else { "" }),
                Mark::Lines(count) => out.line_ends = out.line_ends.max(count),
                Mark::Indent => out.depth += 1,
                Mark::Outdent => out.depth -= 1,
                Mark::Begin => broken.extend(groups.next().map(|group| {
                    is_broken && (group.must_break || out.next_column() + group.end - group.start > WIDTH)
                })),
                Mark::End => drop(broken.pop()),
            }
        }
        if out.text.is_empty() { out.text } else { out.text + "\n" }
    }
}

#[derive(Default)]
struct Printed {
    text: String,
    column: usize,
    depth: usize,
    /// The line ends that are due before the next word.
    line_ends: usize,
}

impl Printed {
    fn next_column(&self) -> usize {
        if self.line_ends > 0 { self.depth * INDENT.len() } else { self.column }
    }

    fn write(&mut self, word: &str) {
        if word.is_empty() {
            return;
        }
        self.column = match word.rsplit_once('\n') {
            Some((_, last_line)) => last_line.chars().count(),
            None => self.next_column() + word.chars().count(),
        };
        let line_ends = std::mem::take(&mut self.line_ends);
        if line_ends > 0 && !self.text.is_empty() {
            self.text.extend(std::iter::repeat_n("\n", line_ends).chain(std::iter::repeat_n(INDENT, self.depth)));
        }
        self.text.push_str(word);
    }
}
