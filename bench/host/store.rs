//! The wall time and the peak memory of the command on the robot's machine, with and without a store.

use crate::Outcome;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

const ROBOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/robot.afsm");

fn tick(random: &mut fastrand::Rng) -> String {
    let [motor, sensor] = [(); 2].map(|()| match random.usize(..100) {
        0 => "FAULT",
        1..10 => "WARN",
        _ => "OK",
    });
    format!(r#"{{"event": "tick", "motor": "{motor}", "sensor": "{sensor}", "perception": "OK", "heartbeat": "OK"}}"#)
}

pub(crate) fn afsmc(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_afsmc"));
    command.current_dir(folder).args(arguments.split(' ').map(|word| word.replace("ROBOT", ROBOT)));
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// On Linux.
pub(crate) fn peak_megabytes(process: &Child) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{}/status", process.id())).ok()?;
    Some(status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse::<f64>().ok()? / 1e3)
}

/// Its seconds, and on Linux its peak memory if it lives long enough to be asked.
pub(crate) fn timed(folder: &Path, arguments: &str) -> Outcome<String> {
    let (started, mut peak) = (Instant::now(), None);
    let mut child = afsmc(folder, arguments).spawn()?;
    while child.try_wait()?.is_none() {
        peak = peak_megabytes(&child).filter(|_| started.elapsed() > Duration::from_millis(50)).or(peak);
        std::thread::sleep((started.elapsed() / 50).min(Duration::from_millis(10)));
    }
    let seconds = started.elapsed().as_secs_f64();
    child.wait()?.success().then_some(()).ok_or_else(|| format!("`afsmc {arguments}` failed"))?;
    Ok(format!("{seconds:.3} s{}", peak.map(|megabytes| format!(", {megabytes:.0} MB")).unwrap_or_default()))
}

pub(crate) fn measure(folder: &Path, sizes: &[usize]) -> Outcome {
    println!(
        "\n| Events | `run` | `run --store` | resume | `log` | `replay` | The store |\n|---|---|---|---|---|---|---|"
    );
    for &size in sizes {
        let (mut input, mut random) =
            (BufWriter::new(File::create(folder.join("input"))?), fastrand::Rng::with_seed(1));
        (0..size).try_for_each(|_| writeln!(input, "{}", tick(&mut random)))?;
        input.into_inner()?.sync_all()?;
        // A file that is younger than this is hashed again when the run resumes.
        std::thread::sleep(Duration::from_millis(2_100));
        let run = "run ROBOT --input input --format json";
        let stored = format!("{run} --store store");
        let commands = [run, &stored, &stored, "log store --format json", "replay ROBOT --store store"];
        let cells: Vec<String> =
            commands.into_iter().map(|arguments| timed(folder, arguments)).collect::<Outcome<_>>()?;
        println!("| {size} | {} | {:.1} MB |", cells.join(" | "), folder.join("store").metadata()?.len() as f64 / 1e6);
        fs::remove_file(folder.join("store"))?;
    }
    Ok(())
}

/// From writing an event to a pipe until its record comes back.
pub(crate) fn measure_lone_events(folder: &Path) -> Outcome {
    for options in ["", " --store lone"] {
        let mut command = afsmc(folder, &format!("run ROBOT --format json --clock virtual{options}"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (mut input, output) = child.stdin.take().zip(child.stdout.take()).ok_or("no pipes")?;
        let (mut records, mut random, mut times) =
            (BufReader::new(output).lines(), fastrand::Rng::with_seed(1), Vec::new());
        records.next().transpose()?;
        for _ in 0..1_000 {
            let (line, started) = (tick(&mut random) + "\n", Instant::now());
            input.write_all(line.as_bytes())?;
            records.next().transpose()?;
            times.push(started.elapsed());
        }
        drop(input);
        child.wait()?;
        times.sort();
        println!("a lone event{options}: {:.2?} at the median", times[times.len() / 2]);
    }
    Ok(())
}
