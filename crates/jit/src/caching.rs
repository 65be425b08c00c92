//! Has LLVM compile what the cache lacks.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use engine::native::Listing;
use engine::sync::lock;
use llvm::Llvm;
use llvm::server::Server;

use crate::Error;
use crate::notes::CompileStatus;
use crate::store::Store;

/// Where LLVM runs.
#[derive(Clone)]
pub enum Backend {
    /// In a child process that this `warpglass` executable serves.
    Command(PathBuf),
    /// In this process, which must not exit during a compilation.
    InProcess(Arc<Mutex<Llvm>>),
}

pub struct CachingCompiler {
    backend: Backend,
    store: Arc<Store>,
    server: Option<Server>,
    /// How long a compilation waits before it starts the server.
    pub server_delay: Duration,
}

impl CachingCompiler {
    pub fn new(backend: Backend, store: Arc<Store>) -> CachingCompiler {
        CachingCompiler { backend, store, server: None, server_delay: Duration::ZERO }
    }

    pub fn has_server(&self) -> bool {
        self.server.is_some()
    }

    pub fn install(&mut self, listing: &Listing) -> Result<(), Error> {
        self.store.clone().install(listing, |text| Some(self.compile(text))).map(drop)
    }

    /// The same for code that later runs should start with.
    pub fn install_and_remember(&mut self, listing: &Listing) -> Result<(), Error> {
        self.install(listing).map(|()| self.store.notes().set(listing, Some(CompileStatus::Cached)))
    }

    fn compile(&mut self, text: &str) -> Result<Vec<u8>, llvm::Error> {
        let command = match &self.backend {
            Backend::InProcess(llvm) => return lock(llvm).compile(text),
            Backend::Command(command) => command,
        };
        if self.server.is_none() {
            std::thread::sleep(self.server_delay);
        }
        let mut server = self.server.take().map_or_else(|| Server::start(command), Ok)?;
        let object = server.compile(text).map_err(|cause| llvm::Error::Server { command: command.clone(), cause })?;
        self.server = Some(server);
        object
    }
}
