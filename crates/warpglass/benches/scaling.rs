//! `cargo bench -p warpglass --bench scaling [-- WORK...]`: CPU time and peak memory for each kind of work in
//! `bench/scaling.cu`, at a usual amount and at ten times that. It prints the table in `docs/reference/limits.md`.

use std::error::Error;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs, io, mem};

use report::Report;
use report::text::number;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The findings that `check` must make, so that a run that gave up early cannot pass for a quick one.
#[derive(Clone, Copy)]
enum Findings {
    None,
    One,
    OneEach,
}

const WORK: [(&str, u64, Findings); 9] = [
    ("instructions", 5_000, Findings::None),
    ("loads", 10_240_000, Findings::None),
    ("allocations", 10_000, Findings::None),
    ("launches", 5_000, Findings::None),
    ("blocks", 10_000, Findings::None),
    ("scattered-stores", 1_024_000, Findings::None),
    ("racing-threads", 102_400, Findings::One),
    ("printed-lines", 25_600, Findings::None),
    // Last, since reading its reports swells this process, whose peak a child inherits.
    ("findings", 1_000, Findings::OneEach),
];

const MODES: [&str; 3] = ["run", "check", "profile"];

fn main() -> Result<()> {
    let names: Vec<String> = env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    println!("| Work | Amount | `{}` |\n|---|--:|--:|--:|--:|", MODES.join("` | `"));
    for (work, usual, findings) in WORK {
        if names.is_empty() || names.iter().any(|name| name == work) {
            for (amount, label) in [(usual, work), (10 * usual, "")] {
                let cells = MODES.iter().map(|mode| cell(mode, work, amount, findings)).collect::<Result<Vec<_>>>()?;
                println!("| {} | {} | {} |", label.replace('-', " "), number(amount), cells.join(" | "));
            }
        }
    }
    Ok(())
}

fn cell(mode: &str, work: &str, amount: u64, findings: Findings) -> Result<String> {
    let json = Path::new(env!("CARGO_TARGET_TMPDIR")).join("scaling.json");
    let mut command = Command::new(env!("CARGO_BIN_EXE_warpglass"));
    command.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../bench"));
    command.args([mode, "--threads", "1", "-lcuda", "--json"]).arg(&json);
    command.args(["scaling.cu", "--", work, &amount.to_string()]);
    // The first run fills the cache, so that NVIDIA's compilers are not what is measured.
    usage(&mut command)?;
    let usage = usage(&mut command)?;

    let report: Report = serde_json::from_slice(&fs::read(json)?)?;
    let expected = match findings {
        Findings::One if mode == "check" => 1,
        Findings::OneEach if mode == "check" => amount as usize,
        _ => 0,
    };
    if report.program_exit_code != Some(0) || !report.stops.is_empty() || report.findings.len() != expected {
        return Err(format!("{command:?} did not end as it should").into());
    }
    let seconds: f64 = [usage.ru_utime, usage.ru_stime].iter().map(|t| t.tv_sec as f64 + t.tv_usec as f64 / 1e6).sum();
    Ok(format!("{seconds:.2} s, {} MB", usage.ru_maxrss * 1024 / 1_000_000))
}

/// The time of a command and all its descendants, and the memory of the largest.
fn usage(command: &mut Command) -> io::Result<libc::rusage> {
    let child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?.id();
    // SAFETY: `rusage` is plain integers, for which zero is valid, and both pointers are to live values.
    unsafe {
        let mut usage = mem::zeroed();
        if libc::wait4(child as libc::pid_t, &mut 0, 0, &mut usage) == -1 {
            return Err(io::Error::last_os_error());
        }
        Ok(usage)
    }
}
