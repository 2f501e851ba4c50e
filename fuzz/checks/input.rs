//! Any bytes as the input of a run: JSON Lines and typed lines, or plain text if the length is a multiple of 16.

use afsmc_host::{Clock, Definition, Models, Record, Run, Sink};
use std::io::{self, Cursor};
use std::sync::LazyLock;

/// A `repeat` or a long `wait` may rightly go on for minutes.
const MOST_RECORDS: usize = 300;

static MACHINE: LazyLock<Definition> = LazyLock::new(|| {
    let fields = "event each(b: bool = true, f: float = 0, d: duration = 1s, l: Level = low, xs: list<list<int>> = [])";
    Definition::compile(
        &format!("{}{fields}\non each, error {{ }}", include_str!("../../tests/tables/v2-everything.afsm")),
        &[],
    )
    .unwrap()
});

/// Counts the records, and checks that each is JSON.
struct Records(usize);

impl Sink for Records {
    fn record(&mut self, record: &Record<'_>) -> io::Result<()> {
        serde_json::from_slice::<serde_json::Value>(&serde_json::to_vec(record).unwrap()).unwrap();
        self.0 += 1;
        if self.0 < MOST_RECORDS { Ok(()) } else { Err(io::ErrorKind::BrokenPipe.into()) }
    }
}

pub(crate) fn check(bytes: &[u8]) {
    let run = Run::new(&MACHINE, Clock::Virtual, bytes.len().is_multiple_of(16).then_some("put")).unwrap();
    let mut records = Records(0);
    let (_, outcome) = run.execute(Models::default(), Cursor::new(bytes.to_vec()), &mut records);
    assert!(outcome.is_ok() || records.0 >= MOST_RECORDS, "{outcome:?}");
}
