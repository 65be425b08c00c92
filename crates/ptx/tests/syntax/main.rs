//! The parsers, from bytes to syntax tree and debug information.

mod containers;
mod modules;
mod mutation;
mod statements;

use warpglass_ptx::{Module, SyntaxError};

const SAMPLE: &str = include_str!("sample.ptx");

fn sample() -> Module {
    Module::parse(SAMPLE.to_owned()).unwrap()
}

fn module(items: &str) -> Result<Module, SyntaxError> {
    Module::parse(format!(".version 8.0\n.target sm_80\n{items}"))
}
