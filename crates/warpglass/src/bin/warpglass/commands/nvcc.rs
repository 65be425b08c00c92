//! `warpglass nvcc`.

use std::ffi::OsString;

use report::text::printable;
use toolkit::Purpose;

use crate::build_tools::BuildTools;
use crate::console::ToolNotices;
use crate::{Result, console, supervisor};

pub fn run(arguments: &[OsString]) -> Result<u8> {
    let purpose = Purpose::from_env()?;
    supervisor::take_charge()?;
    let attempt = BuildTools::open(None)?.compiler(purpose)?.nvcc(arguments, &ToolNotices)?;
    console::say(&printable(&attempt.messages));
    attempt.notes.iter().for_each(|note| console::note(note));
    Ok(supervisor::exit_code(attempt.status) as u8)
}
