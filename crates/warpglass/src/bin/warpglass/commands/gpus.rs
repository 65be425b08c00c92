//! `warpglass gpus`.

use clap::Args;
use hardware::Device;
use report::text::printable;

use crate::{Result, console};

#[derive(Args)]
pub struct Gpus {
    /// A model, or a TOML file that describes another
    name: Option<String>,
}

impl Gpus {
    pub fn run(self) -> Result<u8> {
        match self.name {
            Some(name) => console::answer(&*printable(&Device::load(&name)?.describe())),
            None => console::answer(hardware::device_list()),
        }
    }
}
