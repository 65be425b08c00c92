//! `cargo bench -p warpglass --bench peers [-- NAME...]`: times the programs in `bench/` beside PoCL and Oclgrind,
//! one thread each, beside NumPy on all cores, beside Triton's interpreter, and beside our own cuBLAS.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

struct Comparison {
    name: &'static str,
    ours: &'static [&'static str],
    /// What starts the OpenCL program.
    peer: &'static [&'static str],
    /// The side of the arrays, and how often each kernel runs. Its best time counts.
    size: [&'static str; 2],
}

const POCL: &[&str] = &["env", "POCL_MAX_PTHREAD_COUNT=1", "POCL_CPU_MAX_CU_COUNT=1"];

const COMPARISONS: [Comparison; 4] = [
    Comparison { name: "jit", ours: &["run", "--engine", "jit"], peer: POCL, size: ["2048", "5"] },
    Comparison { name: "interpreter", ours: &["run", "--engine", "interpreter"], peer: POCL, size: ["2048", "5"] },
    Comparison {
        name: "check",
        ours: &["check"],
        peer: &["oclgrind", "--num-threads", "1", "--data-races", "--uninitialized"],
        size: ["128", "2"],
    },
    Comparison {
        name: "profile",
        ours: &["profile"],
        peer: &["oclgrind", "--num-threads", "1", "--inst-counts"],
        size: ["128", "2"],
    },
];

struct Timing {
    kernel: String,
    seconds: f64,
    checksum: f64,
}

fn main() -> Result<()> {
    let names: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let known: Vec<_> =
        COMPARISONS.iter().map(|it| it.name).chain(["runtime", "sgemm", "wgmma", "triton", "torch"]).collect();
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        return Err(format!("there is no benchmark `{name}`: see bench/README.md").into());
    }
    // The others have peers from pip.
    let is_usual = |name: &str| name == "runtime" || COMPARISONS.iter().any(|it| it.name == name);
    let is_wanted = |name: &str| names.is_empty() && is_usual(name) || names.iter().any(|wanted| wanted == name);
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../bench").canonicalize()?;
    if is_wanted("runtime") {
        print!("{}", output(warpglass().arg("run").arg(folder.join("runtime.cu")))?);
    }
    if is_wanted("sgemm") {
        compare_sgemm(&folder)?;
    }
    if is_wanted("wgmma") {
        compare_wgmma(&folder)?;
    }
    if is_wanted("triton") {
        compare_triton(&folder)?;
    }
    if is_wanted("torch") {
        for mode in ["run", "check", "profile"] {
            print!("\n{mode}\n{}", output(warpglass().args([mode, "python3"]).arg(folder.join("torch_costs.py")))?);
        }
    }
    COMPARISONS
        .iter()
        .filter(|comparison| is_wanted(comparison.name))
        .try_for_each(|comparison| comparison.run(&folder))
}

impl Comparison {
    fn run(&self, folder: &Path) -> Result<()> {
        let source = folder.join("kernels.cu");
        let program = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("opencl-kernels");
        output(Command::new("g++").args(["-O2", "-x", "c++"]).arg(&source).args(["-lOpenCL", "-o"]).arg(&program))?;
        let theirs =
            timings(Command::new(self.peer[0]).args(&self.peer[1..]).arg(program).args(self.size).arg(folder))?;
        let ours = timings(warpglass().args(self.ours).args(["--threads", "1"]).arg(source).arg("--").args(self.size))?;
        print_table(self.name, &theirs, &ours)
    }
}

fn compare_sgemm(folder: &Path) -> Result<()> {
    const SIZE: [&str; 2] = ["2048", "10"];
    for mode in ["run", "check", "profile"] {
        let theirs = timings(Command::new("python3").arg(folder.join("sgemm.py")).args(SIZE))?;
        let ours = timings(warpglass().args([mode, "-lcublas"]).arg(folder.join("sgemm.cu")).arg("--").args(SIZE))?;
        print_table(mode, &theirs, &ours)?;
    }
    Ok(())
}

fn compare_wgmma(folder: &Path) -> Result<()> {
    let time = |method| {
        let mut command = warpglass();
        command.args(["run", "--gpu", "h100", "-lcublas", "-lcuda"]).arg(folder.join("wgmma.cu"));
        timings(command.args(["--", method, "1024", "20"]))
    };
    print_table("wgmma", &time("cublas")?, &time("wgmma")?)
}

fn compare_triton(folder: &Path) -> Result<()> {
    let script = folder.join("triton_kernels.py");
    let theirs = timings(Command::new("python3").env("TRITON_INTERPRET", "1").arg(&script).arg("cpu"))?;
    for mode in ["run", "check"] {
        print_table(mode, &theirs, &timings(warpglass().args([mode, "python3"]).arg(&script).arg("cuda"))?)?;
    }
    Ok(())
}

fn print_table(title: &str, theirs: &[Timing], ours: &[Timing]) -> Result<()> {
    if ours.is_empty() || !ours.iter().map(|it| &it.kernel).eq(theirs.iter().map(|it| &it.kernel)) {
        return Err("the two programs did not time the same kernels".into());
    }

    println!("\n{:<12} {:>10} {:>12} {:>8}", title, "peer (s)", "ours (s)", "ratio");
    let mut logarithms = 0.0;
    for (theirs, ours) in theirs.iter().zip(ours) {
        // Put this way round, a NaN is a difference too.
        let agree = (ours.checksum / theirs.checksum - 1.0).abs() <= 1e-4;
        if !agree {
            return Err(format!("{} gives {}, but {} on the peer", ours.kernel, ours.checksum, theirs.checksum).into());
        }
        let ratio = theirs.seconds / ours.seconds;
        println!("{:<12} {:>10.4} {:>12.4} {ratio:>8.2}", ours.kernel, theirs.seconds, ours.seconds);
        logarithms += ratio.ln();
    }
    println!("{:<36} {:>8.2}", "geometric mean", (logarithms / ours.len() as f64).exp());
    Ok(())
}

fn warpglass() -> Command {
    Command::new(env!("CARGO_BIN_EXE_warpglass"))
}

fn output(command: &mut Command) -> Result<String> {
    const PEERS: &str =
        "the peers are Debian's pocl-opencl-icd, ocl-icd-opencl-dev and oclgrind, and pip's numpy, torch and triton";
    let output = command.stdin(Stdio::null()).output().map_err(|cause| format!("{command:?}: {cause} ({PEERS})"))?;
    if !output.status.success() {
        return Err(format!("{command:?} failed ({PEERS}):\n{}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

/// Oclgrind prints its counts among the program's lines.
fn timings(command: &mut Command) -> Result<Vec<Timing>> {
    let timing = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
        [kernel, seconds, checksum] => {
            Some(Timing { kernel: kernel.into(), seconds: seconds.parse().ok()?, checksum: checksum.parse().ok()? })
        }
        _ => None,
    };
    Ok(output(command)?.lines().filter_map(timing).collect())
}
