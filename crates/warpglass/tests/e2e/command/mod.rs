//! Tests of the command's own behaviour. Where host code will do they compile only that, which is much quicker.

mod advising;
mod assembling;
mod building;
mod caching;
mod checking;
mod clients;
mod debugging;
mod engines;
mod explaining;
mod files;
mod headers;
mod installing;
mod launching;
mod limits;
mod printing_ir;
mod processes;
mod profiling;
mod ranges;
mod recorded;
mod routines;
mod saving;
mod sources;
mod stored;
mod terminal;
mod timing;
mod unchecked;
mod usage;
mod waiting;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    let modules = [
        advising::trials,
        assembling::trials,
        building::trials,
        caching::trials,
        checking::trials,
        clients::trials,
        debugging::trials,
        engines::trials,
        explaining::trials,
        files::trials,
        headers::trials,
        installing::trials,
        launching::trials,
        limits::trials,
        printing_ir::trials,
        processes::trials,
        profiling::trials,
        ranges::trials,
        recorded::trials,
        routines::trials,
        saving::trials,
        sources::trials,
        stored::trials,
        terminal::trials,
        timing::trials,
        unchecked::trials,
        usage::trials,
        waiting::trials,
    ];
    modules.into_iter().flat_map(|trials| trials()).collect()
}
