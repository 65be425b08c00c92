//! Builds the shared library that stands in for `libcudart`, `libcuda`, `libcublas` and the rest, for the command to carry.
//!
//! `cargo install` installs only executables, and stable cargo cannot depend on another package's artifacts. So a
//! nested cargo makes a static library of the `api` crate, and `cc` links that with the symbol versions that programs
//! built against NVIDIA's libraries ask for. It also links the JIT's compile server, for users of the Rust library, who
//! may have no command: that is one line of C, which calls into the shared library.
//!
//! The command carries the Python files of `python/hook` too, and the library of the `capture` crate.

use std::error::Error;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[allow(dead_code)]
#[path = "../toolkit/src/names.rs"]
mod names;

/// Rust's own symbols are hidden, so that they cannot clash with those of a Rust program that loads us.
const HIDDEN_SYMBOLS: &str = "local: _ZN*17h*; _R*; rust_*; __rust*; __rdl_*; anon.*; DW.ref.*;";

/// With this variable set, the GPU has debug assertions and overflow checks, and is not optimised.
const CHECKED: &str = "WARPGLASS_CHECKED_GPU";

const SERVER_SOURCE: &str = "int warpglass_serve_llvm(void);\nint main(void) { return warpglass_serve_llvm(); }\n";

fn main() -> Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo did not set OUT_DIR")?);
    let library = out.join("libwarpglass.so");
    let server = out.join("llvm-server");
    let capture = out.join("libwarpglass_capture.so");
    if cfg!(clippy) || env::var_os("CARGO_CFG_FUZZING").is_some() {
        // Neither linting nor fuzzing a parser runs the GPU, so they need not wait for it.
        println!("cargo::rerun-if-changed=build.rs");
        [&library, &server, &capture].into_iter().try_for_each(|file| fs::write(file, ""))?;
    } else {
        build(&out, &library, &capture)?;
        link_server(&library, &server)?;
    }
    list_hook(&out.join("hook.rs"))?;
    println!("cargo::rustc-env=WARPGLASS_SERVER={}", server.display());
    println!("cargo::rustc-env=WARPGLASS_CAPTURE={}", capture.display());
    println!("cargo::rustc-env=WARPGLASS_LIBRARY={}", library.display());
    println!("cargo::rustc-env=WARPGLASS_LIBRARY_DIGEST={:016x}", xxhash_rust::xxh3::xxh3_64(&fs::read(&library)?));
    Ok(())
}

/// Writes the files of the PyTorch hook as an array of paths and texts, for the command to include.
fn list_hook(list: &Path) -> Result<()> {
    let hook = fs::canonicalize("../../python/hook")?;
    println!("cargo::rerun-if-changed={}", hook.display());
    let mut rows = Vec::new();
    let mut folders = vec![hook.clone()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|extension| extension == "py") {
                rows.push(format!("({:?}, include_str!({path:?})),\n", path.strip_prefix(&hook)?));
            }
        }
    }
    rows.sort();
    Ok(fs::write(list, format!("[\n{}]\n", rows.concat()))?)
}

fn build(out: &Path, library: &Path, capture: &Path) -> Result<()> {
    // OUT_DIR is TARGET/PROFILE/build/PACKAGE/out. Every outer profile shares one nested build.
    let nested = out.ancestors().nth(4).ok_or("OUT_DIR is not in a target directory")?.join("library");
    fs::create_dir_all(&nested)?;
    // Held until the archive is linked, since another outer profile may want to rebuild it.
    let lock = File::create(nested.join("lock"))?;
    lock.lock()?;
    let products = build_crates(&nested)?;
    let [archive, built_capture] = ["libwarpglass_api.a", "libwarpglass_capture.so"].map(|name| products.join(name));
    watch_sources(&archive)?;
    watch_sources(&built_capture)?;
    fs::copy(built_capture, capture)?;
    link(&archive, &out.join("versions.map"), library)
}

/// One run makes both crates, so that they share all that they depend on. Gives the folder of the products.
fn build_crates(nested: &Path) -> Result<PathBuf> {
    // Otherwise it is optimised whatever our own profile is, since programs would take too long, even those of tests.
    println!("cargo::rerun-if-env-changed={CHECKED}");
    let is_checked = env::var_os(CHECKED).is_some();
    let target = env::var("TARGET")?;
    let mut cargo = Command::new(env::var_os("CARGO").ok_or("cargo did not set CARGO")?);
    cargo.args(["build", "--locked", "--package", "warpglass-api", "--package", "warpglass-capture"]);
    cargo.args(["--profile", if is_checked { "dev" } else { "release" }]);
    cargo.args(["--target", &target]).arg("--target-dir").arg(nested);
    // A build folder shared with the outer cargo would be locked by it.
    cargo.env("CARGO_BUILD_BUILD_DIR", nested);
    run(cargo)?;
    Ok(nested.join(target).join(if is_checked { "debug" } else { "release" }))
}

/// Asks to be run again when a file that went into the archive changes, or the manifest of its crate.
fn watch_sources(archive: &Path) -> Result<()> {
    let rule = fs::read_to_string(archive.with_extension("d"))?.replace("\\ ", "\0");
    let sources = rule.split_whitespace().skip(1).map(|path| PathBuf::from(path.replace('\0', " ")));
    for source in sources {
        let manifests =
            source.ancestors().flat_map(|folder| ["Cargo.toml", "Cargo.lock"].map(|name| folder.join(name)));
        for file in manifests.filter(|manifest| manifest.exists()).chain([source.clone()]) {
            println!("cargo::rerun-if-changed={}", file.display());
        }
    }
    Ok(())
}

fn link(archive: &Path, version_script: &Path, library: &Path) -> Result<()> {
    fs::write(version_script, version_nodes())?;
    let mut cc = cc();
    cc.args(["-shared", "-Wl,-soname,libcudart.so.13", "-Wl,--gc-sections", "-Wl,--strip-debug", "-Wl,--no-undefined"]);
    // Our threads and signal handlers outlive a `dlclose`.
    cc.args(["-Wl,-z,nodelete", "-Wl,-z,noexecstack", "-Xlinker", "--version-script", "-Xlinker"]).arg(version_script);
    cc.arg("-Wl,--whole-archive").arg(archive).arg("-Wl,--no-whole-archive");
    cc.args(["-Wl,--as-needed", "-lgcc_s", "-lutil", "-lrt", "-lpthread", "-lm", "-ldl", "-o"]).arg(library);
    run(cc)
}

/// The nodes export nothing: an unversioned symbol satisfies a reference to any of them.
fn version_nodes() -> String {
    let node = |(index, name)| format!("{name} {{ {} }};\n", if index == 0 { HIDDEN_SYMBOLS } else { "" });
    names::sonames().enumerate().map(node).collect()
}

/// It is unpacked beside the library. An RPATH wins over `LD_LIBRARY_PATH`, which may lead to NVIDIA's own runtime.
fn link_server(library: &Path, server: &Path) -> Result<()> {
    let source = server.with_extension("c");
    fs::write(&source, SERVER_SOURCE)?;
    let mut cc = cc();
    cc.arg(source).arg(library).args(["-Wl,--disable-new-dtags,-rpath,$ORIGIN", "-s", "-o"]).arg(server);
    run(cc)
}

fn cc() -> Command {
    Command::new(env::var_os("RUSTC_LINKER").unwrap_or_else(|| "cc".into()))
}

fn run(mut command: Command) -> Result<()> {
    // Cargo reads our standard output for instructions.
    let status = command.stdout(io::stderr()).status().map_err(|cause| format!("cannot start {command:?}: {cause}"))?;
    if status.success() { Ok(()) } else { Err(format!("{:?} failed: {status}", command.get_program()).into()) }
}
