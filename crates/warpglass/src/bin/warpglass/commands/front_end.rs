//! What GCC starts in place of `cc1` and `cc1plus`, after `warpglass env`.

use std::ffi::{OsStr, OsString};

use toolkit::{Cache, Headers, Overlay, Toolkit, front_end};

use crate::console::ToolNotices;
use crate::{Result, supervisor};

pub fn run(program: &OsStr, arguments: &[OsString]) -> Result<u8> {
    let cache = Cache::open()?;
    let overlay = Overlay::open(&cache, &Toolkit::find(&cache)?)?;
    let status = front_end::run(program, arguments, &Headers::new(&cache, &overlay), &ToolNotices)?;
    Ok(supervisor::exit_code(status) as u8)
}
