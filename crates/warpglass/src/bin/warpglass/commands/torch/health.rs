//! Whether PyTorch will work, for `doctor` and for a run that failed.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

use report::{Mode, Settings};
use toolkit::Purpose;

use crate::CommandFailure;
use crate::build_tools::BuildTools;

/// What the `python` on PATH has to say of its PyTorch, after it has tried that on the virtual GPU.
pub fn examine() -> Result<String, String> {
    let build_tools = BuildTools::open(None).map_err(|CommandFailure(stop)| stop.message)?;
    let python = ["python", "python3"].into_iter().find_map(toolkit::find_program).ok_or("no Python is on PATH")?;
    let settings = Settings { gpu: build_tools.gpu.clone(), command: env::current_exe().ok(), ..Settings::default() };
    let mut trial = Command::new(&python);
    trial.args(["-m", "warpglass_startup.doctor"]).envs(build_tools.surroundings(Mode::Run, Purpose::Run));
    trial.env(Settings::VARIABLE, settings.to_env().map_err(|error| error.to_string())?);
    // With `-m`, Python imports from its working folder, which may hold anything.
    trial.env("WARPGLASS_NO_INSTALL", "1").current_dir(build_tools.library.folder()).stdin(Stdio::null());
    let answer = trial.output().map_err(|cause| format!("cannot start {}: {cause}", python.display()))?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    match text(&answer.stdout) {
        words if words.is_empty() => Err(format!("it does not run in {}\n{}", python.display(), text(&answer.stderr))),
        words if answer.status.success() => Ok(format!("{words}: {}", python.display())),
        words => Err(format!("{words}: {}", python.display())),
    }
}

/// What to say if this command line is Python's, with an option that keeps it from loading the hook.
pub fn isolation_notice(command: &[OsString]) -> Option<String> {
    let (program, arguments) = command.split_first()?;
    Path::new(program).file_name()?.to_str()?.strip_prefix("python")?;
    let options = arguments.iter().map_while(|word| word.to_str()?.strip_prefix('-'));
    // These take the rest of the word as their value.
    let mut letters = options.flat_map(|word| word.chars().take_while(|letter| !"-cmWX".contains(*letter)));
    let letter = letters.find(|letter| "EIS".contains(*letter))?;
    Some(format!("`python -{letter}` does not load Warpglass's hook, so PyTorch cannot run: leave that option out"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_pythons_own_options_isolate_it() {
        let is_isolated =
            |line: &str| isolation_notice(&line.split(' ').map(OsString::from).collect::<Vec<_>>()).is_some();
        assert!(is_isolated("/bin/python3 -uI a.py") && is_isolated("python -B -S -m pytest"));
        assert!(!is_isolated("python a.py -I") && !is_isolated("python -WError a.py") && !is_isolated("make -I x"));
    }
}
