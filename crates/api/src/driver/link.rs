//! Linking at run time. What comes out is not machine code but the inputs' PTX, which a module call then loads.

use std::collections::BTreeMap;
use std::ffi::c_char;
use std::sync::Mutex;

use gpu::sync::lock;
use gpu::{Error, PtxSource, Result};

use super::module::{ErrorLog, JitOptions, logged, read_bytes, read_file};
use crate::abi::{Address, In, Out};
use crate::entry::calls;
use crate::image;

static LINKS: Mutex<BTreeMap<Address, Box<Link>>> = Mutex::new(BTreeMap::new());

struct Link {
    log: ErrorLog,
    sources: Vec<PtxSource>,
    /// The program points into this until it destroys the link.
    output: Vec<u8>,
}

// SAFETY: the log is a buffer that the program keeps for as long as the link, whichever thread uses that.
unsafe impl Send for Link {}

fn with_link<T>(handle: Address, action: impl FnOnce(&mut Link) -> Result<T>) -> Result<T> {
    let mut links = lock(&LINKS);
    let link = links.get_mut(&handle).ok_or(gpu::Code::InvalidResourceHandle)?;
    logged(link.log, action(link))
}

fn add(handle: Address, input_type: u32, read: impl FnOnce() -> Result<Vec<PtxSource>>) -> Result<()> {
    const LIBRARY: u32 = 4;
    with_link(handle, |link| match input_type {
        0..=2 => read().map(|sources| link.sources.extend(sources)),
        // Clients add the toolkit's device runtime, which is built in. A function of another is named if it is reached.
        LIBRARY => Ok(()),
        _ => Err(Error::unsupported("linking a host object or NVVM IR").help("link PTX or a fat binary")),
    })
}

calls! {
    fn cuLinkCreate | cuLinkCreate_v2 (_, count: u32, keys: In<u32>, values: Out<Address>, out: Out<Address>) {
        let log = JitOptions { count, keys, values }.open_logs()?;
        let link = Box::new(Link { log, sources: Vec::new(), output: Vec::new() });
        let handle = &raw const *link as Address;
        out.set(handle).map(|()| drop(lock(&LINKS).insert(handle, link)))
    }

    fn cuLinkAddData | cuLinkAddData_v2 (call, link: Address, input_type: u32, data: In<u8>, size: usize) {
        add(link, input_type, || read_bytes(call, data.bytes(size)?))
    }

    fn cuLinkAddFile | cuLinkAddFile_v2 (call, link: Address, input_type: u32, path: In<c_char>) {
        add(link, input_type, || read_file(call, path))
    }

    fn cuLinkComplete(call, link: Address, out: Out<*const u8>, size: Out<usize>) {
        with_link(link, |link| {
            call.load(link.sources.clone())?;
            link.output = image::bundle(&link.sources);
            size.offer(link.output.len());
            out.set(link.output.as_ptr())
        })
    }

    #[kind(Release)]
    fn cuLinkDestroy(_, link: Address) {
        lock(&LINKS).remove(&link).map(drop).ok_or_else(|| gpu::Code::InvalidResourceHandle.into())
    }
}
