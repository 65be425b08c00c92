//! The `launch` lines for a file that `run` could not link, because it has no `main`.

use std::ffi::{OsStr, OsString};

use report::Mode;
use toolkit::Build;
use warpglass::{Device, Kernel, Parameter, Result, Takes, Type, internal};

const MOST_SUGGESTIONS: usize = 3;

/// Help for a build that failed with this output, or nothing.
pub fn suggestion(output: &str, build: &Build, mode: Mode, gpu: &hardware::DeviceModel) -> String {
    let lines = output.contains("undefined reference to `main'").then(|| lines(build, mode, gpu).ok()).flatten();
    match lines.filter(|lines| !lines.is_empty()) {
        Some(lines) => format!("or launch a kernel by itself, with the sizes that it needs:\n{}", lines.join("\n")),
        None => String::new(),
    }
}

/// One for each of the first kernels of a lone source. The sizes are guesses: 1,024 threads and elements.
fn lines(build: &Build, mode: Mode, gpu: &hardware::DeviceModel) -> Result<Vec<String>> {
    let [file] = &build.sources[..] else { return Ok(Vec::new()) };
    // The object file is in the cache by now.
    let code = internal::compile(&super::source(file, build.clone()), mode, gpu, &())?;
    let device = Device::new()?;
    let ptx = code.ptx.clone();
    let kernels = internal::load(&device, code)?.kernels()?;
    let line = |kernel: &Kernel| {
        let name = &kernel.signature().name;
        let is_overloaded = kernels.iter().filter(|other| other.signature().name == *name).count() > 1;
        let mut words = vec![file.into(), if is_overloaded { kernel.symbol() } else { name }.into()];
        words.extend(options(kernel, &ptx).into_iter().map(OsString::from));
        words.extend(compiler_options(build));
        words.extend(
            [(Mode::Check, "--check"), (Mode::Profile, "--profile")]
                .iter()
                .find(|it| it.0 == mode)
                .map(|it| it.1.into()),
        );
        words.iter().fold("warpglass launch".to_owned(), |line, word: &OsString| format!("{line} {}", quoted(word)))
    };
    Ok(kernels.iter().take(MOST_SUGGESTIONS).map(line).collect())
}

fn options(kernel: &Kernel, ptx: &str) -> Vec<String> {
    let body = ptx.rsplit(&format!(".entry {}(", kernel.symbol())).next().and_then(|rest| rest.split("\n}\n").next());
    let body = body.unwrap_or_default();
    let is_square = body.contains("%tid.y") || body.contains("%ctaid.y");
    let (grid, block, shape, side) = if is_square { ("2,2", "16,16", "32,32", 32) } else { ("4", "256", "1024", 1024) };
    let mut words = ["--grid", grid, "--block", block].map(String::from).to_vec();
    let dynamic_arrays = ptx.lines().filter(|line| line.starts_with(".extern .shared"));
    let mut names = dynamic_arrays.filter_map(|line| line.split('[').next()?.rsplit(' ').next());
    if names.any(|name| body.split([' ', ',', ';', '[', ']', '+']).any(|word| word == name)) {
        words.extend(["--shared", "2048"].map(String::from));
    }
    let parameters = &kernel.signature().parameters;
    let has_inputs = parameters.iter().any(Parameter::is_read_only);
    let argument = |parameter: &Parameter| match parameter.takes {
        Takes::Pointer(None) => format!("u8[{}]=zero", 16 << 10),
        Takes::Pointer(Some(element)) => {
            let fill = if has_inputs && !parameter.is_read_only() { "zero" } else { "random" };
            format!("{element}[{shape}]={fill}")
        }
        Takes::Number(of) if of.is_float() => "1.0".to_owned(),
        _ if parameter.size == 1 && parameter.takes != Takes::Bytes => "1".to_owned(),
        Takes::Number(_) | Takes::Integer => side.to_string(),
        Takes::Bytes => {
            let member = [Type::I32, Type::I16].into_iter().find(|it| parameter.size.is_multiple_of(it.size()));
            let member = member.unwrap_or(Type::U8);
            format!("{{{}}}", vec![format!("{member}=0"); parameter.size / member.size()].join(","))
        }
    };
    words.extend(parameters.iter().flat_map(|parameter| ["--arg".to_owned(), argument(parameter)]));
    words
}

fn compiler_options(build: &Build) -> impl Iterator<Item = OsString> {
    let defines = build.defines.iter().map(|define| ["-D".into(), define.into()]);
    let folders = build.include_folders.iter().map(|folder| ["-I".into(), folder.into()]);
    defines.chain(folders).chain(build.flags.iter().map(|flag| ["--nvcc-flag".into(), flag.clone()])).flatten()
}

fn quoted(word: &OsStr) -> String {
    let word = word.to_string_lossy();
    let is_plain = word.chars().all(|c| c.is_alphanumeric() || "-_./,=:".contains(c));
    if is_plain { word.into_owned() } else { format!("'{}'", word.replace('\'', "'\\''")) }
}
