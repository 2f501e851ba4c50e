//! Writes random machines: nested, parallel, timed and with probes, but small enough for brute force.

use fastrand::Rng;

/// Every delay is a multiple of this many microseconds, so that brute force can try each moment.
const TICK: usize = 2;

pub(crate) struct Writer {
    random: Rng,
    /// Each state's keyword and parent, in the order of the text.
    states: Vec<(&'static str, Option<usize>)>,
}

impl Writer {
    pub(crate) fn machine(seed: u64) -> String {
        let mut writer = Self { random: Rng::with_seed(seed), states: Vec::new() };
        writer.grow(None, 0);
        let mut text = String::from(
            "machine m\nenum K { X, Y, Z }\nevent a, b(k: K), c(n: 0..=11, m: -1..=1)\ninternal event r(n: 0..=11)
            var f = false\nvar k = X\nvar u: 0..=3 = 0\nvar w: 0..=11 = 5
            probe p() { ask \"?\"; choice yes \"yes\"; choice no \"no\" }\n",
        );
        text += &writer.body(None);
        for (position, kind) in ["invariant", "reachable", "reachable", "recoverable"].into_iter().enumerate() {
            let (one, other) = (writer.condition(None), writer.condition(None));
            let step = [
                format!("was {}", writer.state()),
                "got a".into(),
                "got c and c.n > w".into(),
                "got r and r.n == u".into(),
            ];
            let step = writer.random.choice(step).unwrap();
            text += &match kind {
                "invariant" if writer.random.bool() => continue,
                "invariant" => format!("invariant i{position}: not ({step} and {one} and {other})\n"),
                "reachable" => format!("reachable i{position}: {one} and {other}\n"),
                _ => format!("recoverable i{position}: {one} or {other}\n"),
            };
        }
        text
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
        for _ in 0..self.random.usize(1..=3) {
            let event = self.pick(&["a", "a", "b", "b", "c", "c", "r", "done", "error", "after", "after", "always"]);
            text += &match event.as_str() {
                "after" => format!("after {}us {}", TICK * self.random.usize(1..=3), self.response(None)),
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
        let target = if self.random.usize(..4) > 0 { format!("-> {}", self.state()) } else { String::new() };
        format!("{guard} {target} {}\n", self.block(event))
    }

    fn number(&mut self, event: Option<&str>) -> String {
        let own: &[&str] = match event {
            Some("c") => &["c.n", "c.n", "c.n + c.m", "c.n - w", "c.n * c.m", "c.n % 4", "c.n + w", "c.n / 3"],
            Some("r") => &["r.n"],
            _ => &[],
        };
        self.pick(&[own, own, &["u", "w", "u + 1", "w - 1", "w + u", "2", "7"]].concat())
    }

    fn condition(&mut self, event: Option<&str>) -> String {
        match (self.random.usize(..7), event) {
            (0..3, Some("b")) => self.pick(&["b.k == k", "b.k > X", "b.k != Y"]),
            (0..3, Some("answer")) => self.pick(&["confidence < 0.9", "entropy <= 0.25"]),
            (0 | 3, _) => self.pick(&["f", "not f", "k == Y", "k < Z"]),
            (4, _) => format!("{} {}", self.pick(&["in", "not in"]), self.state()),
            _ => format!("{} {} {}", self.number(event), self.pick(&["<", "<=", "==", "!=", ">"]), self.number(event)),
        }
    }

    fn block(&mut self, event: Option<&str>) -> String {
        let statement = |_| match self.random.usize(..24) {
            0..4 => "f = not f".into(),
            4..7 => format!("k = {}", if event == Some("b") { "b.k".into() } else { self.pick(&["X", "Y", "Z"]) }),
            7..11 => format!("u = abs({}) % 4", self.number(event)),
            11..17 => format!("w = max(0, min({}, 11))", self.number(event)),
            17..20 if event != Some("r") => format!("raise r(min(abs({}), 11))", self.number(event)),
            20 => format!("if {} {{ u = u + 1 }}", self.condition(event)),
            _ => format!("if {} {{ w = 0 }} else {{ u = 3 }}", self.condition(event)),
        };
        format!("{{ {} }}", (0..2).take(1 + usize::from(event.is_some())).map(statement).collect::<Vec<_>>().join("; "))
    }
}
