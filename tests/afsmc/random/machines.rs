//! Writes random machines: with every feature of the language, but small enough for brute force.

use fastrand::Rng;

/// Every delay is a multiple of this many microseconds, so that brute force can try each moment.
const TICK: usize = 2;

pub(crate) struct Writer {
    random: Rng,
    /// Each state's keyword and parent, in the order of the text.
    states: Vec<(&'static str, Option<usize>)>,
    /// Each machine has only some of what multiplies its states.
    defers: bool,
    reads_now: bool,
    has_data: bool,
}

impl Writer {
    pub(crate) fn machine(seed: u64) -> String {
        let mut random = Rng::with_seed(seed);
        let (defers, reads_now, has_data) = (random.usize(..3) == 0, random.usize(..4) == 0, random.bool());
        let mut writer = Self { random, states: Vec::new(), defers, reads_now, has_data };
        writer.grow(None, 0);
        let mut text = String::from(
            "machine m\nenum K { X, Y, Z }\nparam tick = 2us\nparam top = 11\nevent a, b(k: K), c(n: 0..=11, m: -1..=1), d\ninternal event r(n: 0..=11)
            op o(n: 0..=11)\nop get(n: 0..=11) -> 0..=2\nprobe v(said: text) -> 0..=2 { ask \"?\" }\nvar f = false\nvar k = X\nvar u: 0..=3 = 0\nvar w: 0..=11 = 5\nvar t = 0s\nlet is_low = w < 4
            probe p() { ask \"?\"; choice yes \"yes\"; choice no \"no\" }\nprobe q() { ask \"?\"; max_tokens 1 }\n",
        );
        text += &writer.body(None);
        let kinds = ["invariant", "invariant", "reachable", "reachable", "recoverable", "leadsto", "leadsto"];
        for (position, kind) in kinds.into_iter().enumerate() {
            let (one, other, step, later) =
                (writer.condition(None), writer.condition(None), writer.about_a_step(), writer.about_a_step());
            text += &match (kind, position) {
                ("invariant", _) if writer.random.usize(..3) > 0 => continue,
                ("invariant", 0) => format!("invariant i{position}: not ({step} and {one} and {other})\n"),
                ("invariant", _) => format!("invariant i{position}: {step} and {one} implies {other}\n"),
                ("reachable", _) => format!("reachable i{position}: {one} and {other}\n"),
                ("recoverable", _) => format!("recoverable i{position}: {one} or {other}\n"),
                _ => {
                    let state = writer.state();
                    let premise = writer.pick(&[&format!("in {state}"), &format!("in {state}"), &step, &one]);
                    let conclusion = writer.pick(&[
                        &format!("not in {state}"),
                        &format!("not in {state} or {other}"),
                        &format!("({later}) or {other}"),
                    ]);
                    let bound = if position % 2 == 0 {
                        String::new()
                    } else {
                        format!(" within {}us", writer.random.usize(..=3 * TICK + 1))
                    };
                    format!("leadsto i{position}: {premise} -> {conclusion}{bound}\n")
                }
            };
        }
        text
    }

    fn about_a_step(&mut self) -> String {
        let was = format!("was {}", self.state());
        self.pick(&[
            &was,
            &was,
            "got a",
            "got d",
            "got error",
            "got c and c.n > w",
            "got r and r.n == u",
            "did o",
            "did o and o.n > 5",
        ])
    }

    fn grow(&mut self, parent: Option<usize>, depth: usize) {
        let is_region = parent.is_some_and(|parent| self.states[parent].0 == "parallel");
        for position in 0..self.random.usize(2..=3 - usize::from(depth > 0)) {
            let has_children = depth < 2 && self.random.usize(..if is_region { 3 } else { 5 }) < 2;
            let keyword = match self.random.usize(..12) {
                0..6 if has_children && !is_region => "parallel",
                0 | 1 if !has_children && !is_region && position > 0 => "final",
                _ => "state",
            };
            self.states.push((keyword, parent));
            let id = self.states.len() - 1;
            if has_children {
                self.grow(Some(id), depth + 1);
                let history = self.random.choice([None, None, Some("history"), Some("deep history")]).unwrap();
                self.states.extend(history.map(|history| (history, Some(id))));
            }
        }
    }

    fn pick(&mut self, options: &[&str]) -> String {
        self.random.choice(options).unwrap().to_string()
    }

    fn state(&mut self) -> String {
        format!("s{}", self.random.usize(..self.states.len()))
    }

    fn body(&mut self, id: Option<usize>) -> String {
        let mut text = String::new();
        if self.random.usize(..5) == 0 {
            text += &format!(
                "{} {}\n",
                if id.is_some() { self.pick(&["entry", "exit"]) } else { "entry".into() },
                self.block(None)
            );
        }
        if id.is_some_and(|id| self.states[id].0 == "final") {
            return text;
        }
        if self.defers && id.is_some() && self.random.usize(..3) == 0 {
            text += &format!("defer {}\n", self.pick(&["a", "a", "d", "a, d", "b", "error"]));
        }
        let children = Vec::from_iter(
            (0..self.states.len())
                .filter(|&child| self.states[child].1 == id && !self.states[child].0.contains("history")),
        );
        if id.is_none_or(|id| self.states[id].0 == "state") && !children.is_empty() && self.random.usize(..6) == 0 {
            text += &format!("initial s{}\n", self.random.choice(&children).unwrap());
        }
        if !children.is_empty() && self.random.usize(..6) == 0 {
            text += &format!("on a if {} -> .s{}\n", self.condition(None), self.random.choice(&children).unwrap());
        }
        for _ in 0..self.random.usize(1..=3) {
            let event = self.pick(&[
                "a", "a", "b", "b", "c", "c", "r", "done", "error", "after", "after", "after", "always", "a, b",
            ]);
            text += &match event.as_str() {
                "after" => format!(
                    "after {} {}",
                    self.pick(&["0s", "tick", "2us", "2us", "4us", "6us", "tick * u", "if f { 0s } else { 4us }"]),
                    self.response(None)
                ),
                "always" => {
                    format!("always if {} and {} -> {}\n", self.condition(None), self.condition(None), self.state())
                }
                _ => format!("on {event} {}", self.response(Some(&event))),
            };
        }
        if self.random.usize(..6) == 0 {
            let arms = ["yes >= 0.7", "entropy > 0.5", "no >= 0.4"]
                .map(|arm| format!("{arm} {}", self.response(Some("answer"))));
            text += &format!("decide p() {{\n{}else -> {}\n}}\n", arms.concat(), self.state());
        } else if self.random.usize(..16) == 0 {
            let (guard, first, second) = (self.condition(None), self.state(), self.block(None));
            text += &format!("decide q() if {guard} {{\ntext(said) if said != \"\" -> {first}\nelse {second}\n}}\n");
        } else if self.random.usize(..24) == 0 {
            let arms =
                ["value(x) >= 0.7", "value(x) >= 0.4"].map(|arm| format!("{arm} {}", self.response(Some("value"))));
            text += &format!("decide v(\"\") {{\n{}else -> {}\n}}\n", arms.concat(), self.state());
        } else if self.random.usize(..12) == 0 {
            let guard =
                if self.random.usize(..4) == 0 { format!("if {}", self.condition(None)) } else { String::new() };
            let retry = self.pick(&["", "retry 1 backoff 2us", "retry 2 backoff 2us"]);
            let (reply, other) = (self.response(Some("value")), self.state());
            text += &format!("call get(w) {guard} timeout {TICK}us {retry} {{\nok(x) {reply}else -> {other}\n}}\n");
        }
        for child in 0..self.states.len() {
            match self.states[child] {
                (_, parent) if parent != id => {}
                (keyword, _) if keyword.contains("history") => text += &format!("{keyword} s{child}\n"),
                (keyword, _) => text += &format!("{keyword} s{child} {{\n{}}}\n", self.body(Some(child))),
            }
        }
        text
    }

    fn response(&mut self, event: Option<&str>) -> String {
        let guard = if self.random.bool() { format!("if {}", self.condition(event)) } else { String::new() };
        let regions = Vec::from_iter((0..self.states.len()).filter(|&state| {
            self.states[state].0 == "state"
                && self.states[state].1.is_some_and(|parent| self.states[parent].0 == "parallel")
        }));
        let pair = regions
            .iter()
            .flat_map(|one| regions.iter().map(move |other| (*one, *other)))
            .find(|&(one, other)| one < other && self.states[one].1 == self.states[other].1);
        let target = match (self.random.usize(..16), pair) {
            (0, Some((one, other))) => format!("-> s{one}, s{other}"),
            (0..12, _) => format!("-> {}", self.state()),
            _ => String::new(),
        };
        format!("{guard} {target} {}\n", self.block(event))
    }

    fn number(&mut self, event: Option<&str>) -> String {
        let own: &[&str] = match event {
            Some("c") => &["c.n", "c.n", "c.n + c.m", "c.n - w", "c.n * c.m", "c.n % 4", "c.n + w", "c.n / 3"],
            Some("r") => &["r.n"],
            Some("value") => &["x", "x + u"],
            _ => &[],
        };
        self.pick(&[own, own, &["u", "w", "u + 1", "w - 1", "w + u", "2", "7"]].concat())
    }

    fn condition(&mut self, event: Option<&str>) -> String {
        match (self.random.usize(..if self.has_data { 8 } else { 6 }), event) {
            (1 | 5, _) if self.reads_now => {
                self.pick(&["now - t > 3us", "now - t <= tick", "now >= t + 4us", "now < 5us", "now - t == 2us"])
            }
            (0..3, Some("b")) => self.pick(&["b.k == k", "b.k > X", "b.k != Y"]),
            (0..3, Some("answer")) => self.pick(&["confidence < 0.9", "entropy <= 0.25"]),
            (0 | 3, _) => self.pick(&["f", "not f", "k == Y", "k < Z"]),
            (7, _) => self.pick(&["is_low", "w < top", "u in [1, 2]"]),
            (1 | 2 | 4 | 5, _) if !self.has_data => format!("{} {}", self.pick(&["in", "not in"]), self.state()),
            (4, _) => format!("{} {}", self.pick(&["in", "not in"]), self.state()),
            _ => format!("{} {} {}", self.number(event), self.pick(&["<", "<=", "==", "!=", ">"]), self.number(event)),
        }
    }

    fn block(&mut self, event: Option<&str>) -> String {
        let statement = |_| match self.random.usize(..28) {
            4..7 if self.reads_now => "t = now".into(),
            24..27 => format!("do o({})", self.pick(&["w", "u", "7"])),
            27 if self.has_data => "let v = w / 2; w = v".into(),
            7..17 | 20.. if !self.has_data => String::new(),
            0..4 => "f = not f".into(),
            4..7 => format!("k = {}", if event == Some("b") { "b.k".into() } else { self.pick(&["X", "Y", "Z"]) }),
            7..11 => format!("u = abs({}) % 4", self.number(event)),
            11..17 => format!("w = max(0, min({}, 11))", self.number(event)),
            17..20 if event != Some("r") => format!("raise r(min(abs({}), 11))", self.number(event)),
            20 => format!("if {} {{ u = u + 1 }}", self.condition(event)),
            _ => format!("if {} {{ w = 0 }} else {{ u = 3 }}", self.condition(event)),
        };
        format!(
            "{{ {} }}",
            (0..2)
                .take(1 + usize::from(event.is_some()))
                .map(statement)
                .filter(|text: &String| !text.is_empty())
                .collect::<Vec<_>>()
                .join("; ")
        )
    }
}
