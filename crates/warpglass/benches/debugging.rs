//! `cargo bench -p warpglass --bench debugging`: how long the debugger takes to reach the last block of a million
//! threads, beside `check` of the same program, and to answer there. It prints the table in `docs/reference/performance.md`.

use std::error::Error;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const ROUNDS: usize = 7;
/// The program's arguments, where to break, and what to ask about.
const KERNELS: [(&str, &[&str], &str, &str); 2] =
    [("a sum of vectors", &["--", "add"], "21", "value"), ("a reduction", &[], "15", "part[0]")];
const CONDITIONS: [&str; 2] = ["blockIdx.x == 4095", "i == 1048575"];

fn main() -> Result<()> {
    println!("| Kernel | `check` | `if {}` | `if {}` | `reverse-step` | `why` |", CONDITIONS[0], CONDITIONS[1]);
    println!("|---|--:|--:|--:|--:|--:|");
    for (name, arguments, line, value) in KERNELS {
        let mut best = [Duration::MAX; 5];
        for _ in 0..ROUNDS {
            let started = Instant::now();
            warpglass("check", arguments).status()?.success().then_some(()).ok_or("`check` has failed")?;
            let checked = started.elapsed();
            let [by_block, ..] = debug(arguments, &format!("{line} if {}", CONDITIONS[0]), value)?;
            let [by_variable, why, back] = debug(arguments, &format!("{line} if {}", CONDITIONS[1]), value)?;
            let round = [checked, by_block, by_variable, back, why];
            best = std::array::from_fn(|column| best[column].min(round[column]));
        }
        println!("| {name} | {} |", best.map(|time| format!("{} ms", time.as_millis())).join(" | "));
    }
    Ok(())
}

fn warpglass(subcommand: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_warpglass"));
    command.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../bench"));
    command.args([subcommand, "debugging.cu"]).args(arguments).stderr(Stdio::null());
    command
}

/// The times from the start to the breakpoint, of `why`, and of `reverse-step`.
fn debug(arguments: &[&str], place: &str, value: &str) -> Result<[Duration; 3]> {
    let mut started = Instant::now();
    let mut debugger = warpglass("debug", arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut input = debugger.stdin.take().ok_or("no input")?;
    let mut output = BufReader::new(debugger.stdout.take().ok_or("no output")?).lines();
    let mut ask = |commands: &str| -> Result<Duration> {
        // Its answer marks the end of theirs, and shows that they were given in the last block.
        writeln!(input, "{commands}\nprint blockIdx.x")?;
        let last = output.by_ref().map_while(std::io::Result::ok).find(|line| line.starts_with("blockIdx.x = "));
        last.filter(|line| line.ends_with("= 4095")).ok_or("the debugger is not in the last block")?;
        Ok(std::mem::replace(&mut started, Instant::now()).elapsed())
    };
    let times = [ask(&format!("break {place}\nrun"))?, ask(&format!("why {value}"))?, ask("reverse-step")?];
    // At its end the program leaves its machine code for the next round, as it does under `check`.
    writeln!(input, "delete\ncontinue")?;
    drop(input);
    debugger.wait()?;
    Ok(times)
}
