//! Keeps `docs/calls.md` true. `UPDATE_DOCS=1 cargo test -p warpglass-api manual_page` rewrites it.

use std::fmt::Write;

use super::*;

const RUNTIME: &[(&str, &[&[&str]])] = &[
    ("Devices", &[device::CALLS, properties::CALLS]),
    ("Errors", &[error::CALLS]),
    ("Allocation and symbols", &[memory::CALLS]),
    ("Copies and memsets", &[copy::CALLS, memset::CALLS]),
    ("Managed memory", &[managed::CALLS]),
    ("Stream-ordered allocation", &[pool::CALLS]),
    ("Arrays", &[texture::array::CALLS, texture::copy::CALLS, texture::format::CALLS]),
    ("Textures and surfaces", &[texture::object::CALLS]),
    ("Streams", &[stream::CALLS]),
    ("Events", &[event::CALLS]),
    ("Kernels", &[launch::CALLS, function::CALLS]),
    ("Graphs", &[graph::CALLS, graph::node::CALLS, graph::capture::CALLS]),
    ("**Not supported**", &[unsupported::CALLS]),
];

fn table(rows: &[(&str, &[&[&str]])]) -> String {
    let mut table = "| Subject | Calls |\n|---|---|\n".to_owned();
    for (subject, lists) in rows {
        let is_public = |name: &&str| !name.starts_with("__") && !name.ends_with("_ptsz") && !name.ends_with("_ptds");
        let mut names: Vec<_> = lists.concat().into_iter().filter(is_public).map(|name| format!("`{name}`")).collect();
        names.sort();
        writeln!(table, "| {subject} | {} |", names.join(", ")).unwrap();
    }
    table
}

#[test]
fn manual_page_lists_every_call() {
    let page = format!(
        "# Supported calls\n\n\
         This page is generated from the code. Every function of the headers links. One that is not supported names\n\
         itself on standard error, returns `cudaErrorNotSupported`, and makes Warpglass exit 125. The per-thread forms\n\
         (`_ptds`, `_ptsz`) go with their functions. [runtime.md](runtime.md) says how the calls behave.\n\n\
         ## Runtime API\n\n{}",
        table(RUNTIME)
    );
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/calls.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).is_ok_and(|found| found == page),
        "docs/calls.md is stale: set UPDATE_DOCS=1"
    );
}
