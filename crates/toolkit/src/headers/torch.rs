//! Spares PyTorch extensions the headers that few of them use.
//!
//! `torch/extension.h` includes the C++ twins of `torch.nn`, `torch.optim` and the data loaders. They are a quarter of
//! each parse, and nvcc parses a file three times. So a file is first compiled with empty headers in their place. If it
//! needs anything of theirs that fails, and it is compiled as it was given.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::Headers;
use crate::error::InCache;
use crate::process::Finished;
use crate::{CacheKey, Progress, Result, is_source};

/// PyTorch defines this in every build of an extension.
const MARK: &str = "TORCH_API_INCLUDE_EXTENSION_H";
const UMBRELLAS: [&str; 2] = ["torch/extension.h", "torch/torch.h"];
const SPARED: [&str; 4] = ["data.h", "nn.h", "optim.h", "serialize.h"];
/// A source with one of these would only fail.
const SIGNS_OF_USE: [&str; 6] =
    ["torch::data", "torch::nn", "torch::optim", "torch::save", "torch::load", "TORCH_MODULE"];

impl Headers<'_> {
    /// Runs a compiler as [`Headers::supply`] does, on `arguments` or on ones that give the same program sooner.
    pub(crate) fn compile(
        &self,
        arguments: &[OsString],
        compiler: impl Fn(&[OsString]) -> Result<Finished>,
        progress: &dyn Progress,
    ) -> Result<Finished> {
        if can_spare(arguments) {
            let sparing = [&["-I".into(), self.empty_headers()?.into()], arguments].concat();
            let finished = self.supply(|| compiler(&sparing), progress)?;
            // A compiler that was killed has no code, and is not started again.
            if finished.status.code().is_none_or(|code| code == 0) {
                return Ok(finished);
            }
        }
        self.supply(|| compiler(arguments), progress)
    }

    fn empty_headers(&self) -> Result<PathBuf> {
        let name = self.overlay.root().join(format!("empty-torch-headers-{}", CacheKey::of(SPARED).short()));
        self.cache.ensure_folder(name, |draft| {
            let folder = draft.join("torch");
            fs::create_dir(&folder).in_cache(draft)?;
            SPARED.iter().try_for_each(|name| fs::write(folder.join(name), "")).in_cache(draft)
        })
    }
}

fn can_spare(arguments: &[OsString]) -> bool {
    let is_extension = arguments.iter().any(|word| word.to_string_lossy().ends_with(MARK));
    // Preprocessed text may be compiled elsewhere, with no second try.
    let only_preprocesses = arguments.iter().any(|word| word == "-E" || word == "--preprocess");
    let mut sources = arguments.iter().map(Path::new).filter(|path| is_source(path)).flat_map(fs::read);
    is_extension && !only_preprocesses && sources.next().is_some_and(|text| is_plain(&String::from_utf8_lossy(&text)))
}

fn is_plain(source: &str) -> bool {
    UMBRELLAS.iter().any(|name| source.contains(name)) && !SIGNS_OF_USE.iter().any(|sign| source.contains(sign))
}

/// Whether the compiler stopped in one of ATen's CUDA headers, which include cuBLAS's, cuSPARSE's and cuSOLVER's.
pub(super) fn stopped_in_context_header(output: &str) -> bool {
    output.contains("ATen/cuda/CUDAContextLight.h:")
}
