//! `warpglass gpus`.

mod measure;

use std::path::PathBuf;

use clap::Args;
use hardware::DeviceModel;
use report::text::printable;

use crate::{Result, console};

#[derive(Args)]
pub struct Gpus {
    /// A model, or a TOML file that describes another
    name: Option<String>,
    /// Measure this machine's real GPU, and write a device file for `--gpu` [default: named for the card]
    #[arg(long, value_name = "FILE", conflicts_with = "name")]
    measure: Option<Option<PathBuf>>,
}

impl Gpus {
    pub fn run(self) -> Result<u8> {
        if let Some(file) = self.measure {
            return measure::run(file);
        }
        match self.name {
            Some(name) => console::answer(&*printable(&DeviceModel::load(&name)?.describe())),
            None => console::answer(hardware::device_list()),
        }
    }
}
