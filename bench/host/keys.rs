//! Many runs with full durability: `run --key` on a file, and `host` under clients on the same cores.

use crate::Outcome;
use crate::store::{afsmc, peak_megabytes, timed};
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

const MESSAGE: &str = r#""event": "message", "body": "Where is my order? It should have come on Monday.""#;
const KEYS: usize = 100_000;
const LOAD_TIME: Duration = Duration::from_secs(3);

fn write_input(folder: &Path, keys: impl Iterator<Item = usize>) -> Outcome {
    std::fs::write(folder.join("desk.afsm"), include_str!("desk.afsm"))?;
    let mut input = BufWriter::new(File::create(folder.join("input"))?);
    keys.into_iter().try_for_each(|key| writeln!(input, r#"{{{MESSAGE}, "customer": "c{key}"}}"#))?;
    Ok(input.into_inner()?.sync_all()?)
}

fn run_keyed(folder: &Path, store: &str) -> Outcome<(f64, String)> {
    let started = Instant::now();
    let cost = timed(folder, &format!("run desk.afsm --key customer --input input --format json --store {store}"))?;
    Ok((started.elapsed().as_secs_f64(), cost))
}

pub(crate) fn measure_stream(folder: &Path) -> Outcome {
    const LINES: usize = 5 * KEYS;
    let mut random = fastrand::Rng::with_seed(1);
    write_input(folder, (0..LINES).map(|line| if line < KEYS { line } else { random.usize(..KEYS) }))?;
    let (seconds, cost) = run_keyed(folder, "keyed")?;
    println!(
        "run --key, {LINES} events at random over {KEYS} keys: {:.0} events a second ({cost})",
        LINES as f64 / seconds
    );
    Ok(())
}

struct Server(Child, String);

impl Server {
    fn start(folder: &Path, store: &str) -> Outcome<Self> {
        let mut child = afsmc(folder, &format!("host desk.afsm --listen 127.0.0.1:0 --store {store}"))
            .stdout(Stdio::piped())
            .spawn()?;
        let address = BufReader::new(child.stdout.take().ok_or("no pipe")?).lines().next().ok_or("no address")??;
        Ok(Self(child, address.replace("http://", "")))
    }

    fn connect(&self) -> std::io::Result<Client> {
        let stream = TcpStream::connect(&self.1)?;
        stream.set_nodelay(true).map(|()| Client(BufReader::new(stream)))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

struct Client(BufReader<TcpStream>);

impl Client {
    /// Gives the time until the reply has come.
    fn post(&mut self, key: &str, headers: &str, fields: &str) -> std::io::Result<Duration> {
        let (started, length) = (Instant::now(), fields.len() + 2);
        let request = format!(
            "POST /runs/{key} HTTP/1.1\r\nHost: localhost\r\n{headers}Content-Length: {length}\r\n\r\n{{{fields}}}"
        );
        self.0.get_mut().write_all(request.as_bytes())?;
        let (mut head, mut read) = (String::new(), 1);
        while read > 0 && !head.ends_with("\r\n\r\n") {
            read = self.0.read_line(&mut head)?;
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let length = length.filter(|_| head.starts_with("HTTP/1.1 200")).ok_or_else(|| std::io::Error::other(head))?;
        self.0.read_exact(&mut vec![0; length]).map(|()| started.elapsed())
    }
}

fn spread(times: &mut [Duration]) -> String {
    times.sort();
    format!("median {:.2?}, 99th percentile {:.2?}", times[times.len() / 2], times[times.len() * 99 / 100])
}

/// The reply times of so many clients, each of which sends its next request when it has its reply, until `meanwhile` ends.
fn load(
    server: &Server,
    clients: usize,
    keys: usize,
    has_tokens: bool,
    meanwhile: impl FnOnce() -> Outcome,
) -> Outcome<Vec<Duration>> {
    let is_done = AtomicBool::new(false);
    let client = || {
        let (mut client, mut random, mut times) = (server.connect()?, fastrand::Rng::new(), Vec::new());
        while !is_done.load(Ordering::Relaxed) {
            let headers =
                if has_tokens { format!("Idempotency-Key: {:032x}\r\n", random.u128(..)) } else { String::new() };
            times.push(client.post(&format!("c{}", random.usize(..keys)), &headers, MESSAGE)?);
        }
        std::io::Result::Ok(times)
    };
    std::thread::scope(|scope| {
        let clients = Vec::from_iter((0..clients).map(|_| scope.spawn(client)));
        let outcome = meanwhile();
        is_done.store(true, Ordering::Relaxed);
        let times = clients.into_iter().map(|client| Ok(client.join().map_err(|_| "a client panicked")??));
        outcome.and(times.collect::<Outcome<Vec<_>>>()).map(|times| times.concat())
    })
}

pub(crate) fn measure_http(folder: &Path) -> Outcome {
    write_input(folder, 0..KEYS)?;
    run_keyed(folder, "served")?;
    let server = Server::start(folder, "served")?;
    for (clients, keys, has_tokens) in [(1, KEYS, false), (64, 1_000, false), (64, KEYS, false), (64, KEYS, true)] {
        let mut times = load(&server, clients, keys, has_tokens, || {
            std::thread::sleep(LOAD_TIME);
            Ok(())
        })?;
        let (rate, tokens) =
            (times.len() as f64 / LOAD_TIME.as_secs_f64(), if has_tokens { ", idempotency keys" } else { "" });
        println!("host, {clients} clients, {keys} keys{tokens}: {rate:.0} requests a second; {}", spread(&mut times));
    }
    let (mut other, mut times) = (server.connect()?, Vec::new());
    load(&server, 64, 1, false, || {
        (0..500).try_for_each(|_| Ok(other.post("other", "", MESSAGE).map(|time| times.push(time))?))
    })?;
    println!("host, one client beside 64 that flood one key: {}", spread(&mut times));
    Ok(())
}

pub(crate) fn measure_idle(folder: &Path) -> Outcome {
    const RUNS: usize = 1_000_000;
    const SNOOZE: Duration = Duration::from_millis(100);
    write_input(folder, 0..RUNS)?;
    let (_, cost) = run_keyed(folder, "idle")?;
    println!(
        "starting {RUNS} runs with timers: {cost}; {} MB on disk",
        folder.join("idle").metadata()?.len() / 1_000_000
    );
    let snooze = |key: usize, span: Duration| {
        format!(r#"{{"event": "snooze", "span": "{}ms", "customer": "c{key}"}}"#, span.as_millis())
    };
    // These runs are on disk alone when their timers come due.
    let spans = Vec::from_iter((10..30).map(|tenths| tenths * SNOOZE));
    std::fs::write(
        folder.join("snoozes"),
        Vec::from_iter(spans.iter().enumerate().map(|(key, &span)| snooze(key * 40_000, span))).join("\n"),
    )?;
    timed(folder, "run desk.afsm --key customer --input snoozes --store idle")?;

    // The store's clock goes on from the host's start, which is no earlier than this. So lateness is overstated.
    let started = Instant::now();
    let server = Server::start(folder, "idle")?;
    let ready = started.elapsed();
    let mut stream = server.connect()?.0;
    stream.get_mut().write_all(b"GET /records?last=0 HTTP/1.1\r\nHost: localhost\r\n\r\n")?;
    let timers = stream.lines().map_while(Result::ok).filter(|line| line.contains(r#""timer""#));
    let latest =
        spans.iter().zip(timers).map(|(&span, _)| started.elapsed().saturating_sub(span)).max().unwrap_or_default();
    println!(
        "host on them: ready in {ready:.2?}; a due timer's record comes at most {latest:.2?} late; {:.0} MB",
        peak_megabytes(&server.0).unwrap_or_default()
    );
    let mut times = load(&server, 64, RUNS, false, || {
        std::thread::sleep(LOAD_TIME);
        Ok(())
    })?;
    let rate = times.len() as f64 / LOAD_TIME.as_secs_f64();
    println!(
        "64 clients over all of them: {rate:.0} requests a second; {}; {:.0} MB",
        spread(&mut times),
        peak_megabytes(&server.0).unwrap_or_default()
    );
    Ok(())
}
