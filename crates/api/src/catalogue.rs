//! Keeps `docs/reference/calls.md` true. `UPDATE_DOCS=1 cargo test -p warpglass-api manual_page` rewrites it.

use std::collections::BTreeSet;
use std::fmt::Write;

use crate::driver;
use crate::entry::ApiFunction;
use crate::libraries::{cublas, curand};
use crate::runtime::*;

const SUPPORTED: &[(&str, &[&[&str]])] = &[
    ("Devices", &[device::CALLS, properties::CALLS, driver::device::CALLS]),
    ("Contexts", &[driver::context::CALLS]),
    ("Errors", &[error::CALLS, log::CALLS, driver::error::CALLS]),
    ("Allocation and symbols", &[memory::CALLS, driver::memory::CALLS]),
    ("Copies and memsets", &[copy::CALLS, memset::CALLS, driver::copy::CALLS]),
    ("Managed memory", &[managed::CALLS]),
    ("Stream-ordered allocation", &[pool::CALLS]),
    ("Virtual memory management", &[driver::mapping::CALLS]),
    ("Arrays", &[texture::array::CALLS, texture::copy::CALLS, texture::format::CALLS]),
    ("Textures and surfaces", &[texture::object::CALLS, driver::texture::CALLS]),
    ("Tensor maps", &[driver::tensor_map::CALLS]),
    ("Streams", &[stream::CALLS]),
    ("Cache and scheduling hints", &[hint::CALLS]),
    ("Events", &[event::CALLS]),
    ("Kernels", &[launch::CALLS, function::CALLS, cluster::CALLS, driver::kernel::CALLS]),
    ("Modules, libraries and linking", &[driver::module::CALLS, driver::link::CALLS]),
    ("Finding functions", &[driver::lookup::CALLS]),
    ("Graphs", &[graph::CALLS, graph::node::CALLS, graph::edge::CALLS, graph::capture::CALLS, graph::dot::CALLS]),
];

const LIBRARIES: &[(&str, &[&[&str]])] = &[
    ("cuBLAS: handles and modes", &[cublas::handle::CALLS, cublas::handle::ANSWERS]),
    ("cuBLAS: copies", &[cublas::transfer::CALLS]),
    ("cuBLAS: level 1", &[cublas::level1::CALLS]),
    ("cuBLAS: level 2", &[cublas::level2::CALLS]),
    ("cuBLAS: general products", &[cublas::gemm::CALLS]),
    ("cuBLAS: the rest of level 3", &[cublas::level3::CALLS]),
    ("cuBLAS: linear systems", &[cublas::lu::CALLS]),
    ("cuBLASLt", &[cublas::lt::CALLS]),
    ("cuBLASXt", &[cublas::xt::CALLS]),
    ("cuRAND", &[curand::generator::CALLS, curand::generate::CALLS, curand::tables::CALLS]),
    ("cuRAND: **not supported**", &[curand::unsupported::CALLS]),
];

/// The names in these lists, as programs write them, of the driver or of the runtime.
fn names(lists: &[&[&'static str]], of_driver: bool) -> BTreeSet<&'static str> {
    let entries = lists.concat().into_iter().filter(|symbol| !symbol.starts_with("__")).map(ApiFunction::of);
    entries.filter(|entry| entry.is_driver == of_driver).map(|entry| entry.name).collect()
}

fn table(of_driver: bool) -> String {
    let mut rows: Vec<_> = SUPPORTED.iter().map(|(subject, lists)| (*subject, names(lists, of_driver))).collect();
    let supported: BTreeSet<_> = rows.iter().flat_map(|(_, names)| names).copied().collect();
    assert!(names(&[revised::CALLS], of_driver).iter().all(|name| supported.contains(name)));
    rows.push(("**Not supported**", &names(&[unsupported::CALLS, driver::unsupported::CALLS], of_driver) - &supported));
    markdown(rows)
}

fn libraries_table() -> String {
    let without_twins = |lists| names(lists, false).into_iter().filter(|name| !name.ends_with("_64")).collect();
    markdown(LIBRARIES.iter().map(|(subject, lists)| (*subject, without_twins(lists))).collect())
}

fn markdown(rows: Vec<(&str, BTreeSet<&str>)>) -> String {
    let mut table = "| Subject | Calls |\n|---|---|\n".to_owned();
    for (subject, names) in rows.into_iter().filter(|(_, names)| !names.is_empty()) {
        let names: Vec<_> = names.iter().map(|name| format!("`{name}`")).collect();
        writeln!(table, "| {subject} | {} |", names.join(", ")).unwrap();
    }
    table
}

#[test]
fn manual_page_lists_every_call() {
    let page = format!(
        "# Supported calls\n\n\
         This page is generated from the code. Every function of the headers links. One that is not supported names\n\
         itself on standard error, returns `cudaErrorNotSupported`, and makes Warpglass exit 125. The per-thread \
         forms\n\
         (`_ptds`, `_ptsz`) go with their functions. [runtime.md](runtime.md) says how the calls behave.\n\n\
         ## Runtime API\n\n{}\n## Driver API\n\n{}\n## Libraries\n\n\
         cuBLAS's `_64` forms go with their functions. Its other functions, and all of cuFFT, cuSPARSE, cuSOLVER and\n\
         cuDNN, are not supported. [libraries.md](libraries.md) says how the calls behave.\n\n{}",
        table(false),
        table(true),
        libraries_table()
    );
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference/calls.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).is_ok_and(|found| found == page),
        "docs/reference/calls.md is stale: set UPDATE_DOCS=1"
    );
}
