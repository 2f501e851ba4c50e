//! The colours of a picture.

use crate::diagram::Tone;

pub(crate) struct Theme {
    pub(crate) paper: &'static str,
    /// The inside of a state.
    pub(crate) panel: &'static str,
    pub(crate) border: &'static str,
    pub(crate) ink: &'static str,
    pub(crate) faint: &'static str,
    pub(crate) timer: &'static str,
    pub(crate) model: &'static str,
    pub(crate) trail: &'static str,
    /// The inside of a state in which a run ends.
    pub(crate) last: &'static str,
}

pub(crate) const LIGHT: Theme = Theme {
    paper: "#ffffff",
    panel: "#f3f5f8",
    border: "#7d8794",
    ink: "#1c2128",
    faint: "#59636e",
    timer: "#0a6c8a",
    model: "#7440d0",
    trail: "#c93c00",
    last: "#ffe6d5",
};

pub(crate) const DARK: Theme = Theme {
    paper: "#0d1117",
    panel: "#1b222c",
    border: "#768290",
    ink: "#e6edf3",
    faint: "#9ba6b2",
    timer: "#56c5e0",
    model: "#c4a2ff",
    trail: "#ff9454",
    last: "#4a2410",
};

impl Theme {
    pub(crate) fn of(&self, tone: Tone) -> &'static str {
        match tone {
            Tone::Plain => self.ink,
            Tone::Detail => self.faint,
            Tone::Timer => self.timer,
            Tone::Model => self.model,
            Tone::Trail | Tone::Loop => self.trail,
        }
    }
}
