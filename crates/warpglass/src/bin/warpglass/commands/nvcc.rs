//! `warpglass nvcc`.

use std::env;
use std::ffi::OsString;

use report::text::printable;
use toolkit::Purpose;

use crate::workshop::{BUILD_VARIABLE, Workshop};
use crate::{Failure, Result, console, supervisor};

pub fn run(arguments: &[OsString]) -> Result<u8> {
    let purpose = match env::var(BUILD_VARIABLE).unwrap_or_default().as_str() {
        "" | "run" => Purpose::Run,
        "check" => Purpose::Check,
        other => return Err(Failure::new(format!("{BUILD_VARIABLE} is `{other}`"), "set it to `run` or `check`")),
    };
    supervisor::take_charge()?;
    let attempt = Workshop::open(None)?.compiler(purpose)?.nvcc(arguments)?;
    console::say(&printable(&attempt.messages));
    attempt.notes.iter().for_each(|note| console::note(note));
    Ok(supervisor::exit_code(attempt.status) as u8)
}
