//! Who wrote a source file: the user, or the makers of a library.
//!
//! It matters beyond wording, since `check` allows libraries some things that are bugs in the user's code. So a file
//! is a library's when it lies in a folder that the installed tools declare. Only for a program that was built with
//! other tools is there a guess, which [`super::foreign`] makes.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use ir::Author;
use toolkit::{Cache, Toolkit};

use super::foreign;

#[derive(Default)]
pub(crate) struct Authorship(OnceLock<IncludeRoots>);

/// The folders that hold libraries' headers, with their links resolved.
#[derive(Default)]
struct IncludeRoots {
    folders: Vec<PathBuf>,
    /// Its CUDA roots count, also those that are made later. The rest of it holds copies of the user's files.
    cache: Option<PathBuf>,
}

impl Authorship {
    pub fn of(&self, file: &str) -> Author {
        self.0.get_or_init(IncludeRoots::of_installed_tools).author_of(Path::new(file))
    }
}

impl IncludeRoots {
    fn of_installed_tools() -> IncludeRoots {
        let cache = Cache::open().ok();
        let mut folders = vec![PathBuf::from("/usr/include")];
        if let Some(root) = cache.as_ref().and_then(|cache| prefix_of(Toolkit::find(cache).ok()?.nvcc())) {
            let headers = ["include", "targets/x86_64-linux/include"].map(|name| root.join(name));
            // What is called nvcc may be a script in a folder of the user's.
            folders.extend(headers.into_iter().filter(|folder| foreign::holds_toolkit_headers(folder)));
        }
        let compilers = [toolkit::host_compiler().ok(), toolkit::find_program("clang++")];
        for prefix in compilers.iter().flatten().filter_map(|compiler| prefix_of(compiler)) {
            folders.extend(["include/c++", "lib/gcc", "lib/clang"].map(|name| prefix.join(name)));
        }
        IncludeRoots {
            folders: folders.iter().map(|folder| resolved(folder)).collect(),
            cache: cache.map(|cache| resolved(cache.root())),
        }
    }

    fn author_of(&self, file: &Path) -> Author {
        // Compilers name their own headers in full.
        if file.is_relative() {
            return Author::User;
        }
        let is_declared = |file: &Path| self.holds(file) || is_of_client(file);
        if is_declared(&normalised(file)) || is_declared(&resolved(file)) {
            Author::Library
        } else if foreign::looks_like_library(file) {
            Author::PresumedLibrary
        } else {
            Author::User
        }
    }

    fn holds(&self, file: &Path) -> bool {
        let cached = self.cache.as_ref().and_then(|cache| file.strip_prefix(cache).ok()?.iter().next());
        cached.is_some_and(foreign::is_overlay) || self.folders.iter().any(|folder| file.starts_with(folder))
    }
}

/// Whether the file is part of a language that compiles kernels as the program runs, or one of PyTorch's headers. Each
/// is in a Python package, which may be installed anywhere, and is known by a file of its own.
fn is_of_client(file: &Path) -> bool {
    const CLIENTS: [(&str, &str); 3] = [
        ("triton/language", "../compiler/code_generator.py"),
        ("torch/_inductor/runtime", "triton_heuristics.py"),
        ("torch/include", "ATen/ATen.h"),
    ];
    let is_root = |folder: &Path| CLIENTS.iter().any(|(end, sign)| folder.ends_with(end) && folder.join(sign).exists());
    file.ancestors().any(is_root)
}

/// The `PREFIX` of `PREFIX/bin/program`.
fn prefix_of(program: &Path) -> Option<PathBuf> {
    resolved(program).ancestors().nth(2).map(Path::to_owned)
}

fn resolved(path: &Path) -> PathBuf {
    super::files::real_path(path).unwrap_or_else(|| normalised(path))
}

/// Without `..`, by its spelling alone.
pub(super) fn normalised(path: &Path) -> PathBuf {
    let mut names: Vec<&OsStr> = Vec::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(names.pop()),
            Component::Normal(name) => names.push(name),
            _ => {}
        }
    }
    Path::new("/").iter().chain(names).collect()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn create(file: &Path) {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "").unwrap();
    }

    #[test]
    fn a_declared_folder_holds_what_lies_in_it_and_nothing_else() {
        let roots = IncludeRoots { folders: vec!["/tools/cuda/include".into()], cache: Some("/cache".into()) };
        let cases = [
            ("/tools/cuda/bin/../include/curand_kernel.h", Author::Library),
            ("/tools/cuda/bin//../include/cccl/cub/scan.cuh", Author::Library),
            ("/cache/warpglass-cuda-0123456789ab/nvidia/bin/../include/nvtx3/nvtx3.hpp", Author::Library),
            ("/cache/entries/kernel.cu", Author::User),
            ("/tools/cuda/include/../samples/sum.cu", Author::User),
            ("/tools/cuda/include-mine/sum.cuh", Author::User),
            ("tools/cuda/include/sum.cuh", Author::User),
        ];
        for (file, author) in cases {
            assert_eq!(roots.author_of(Path::new(file)), author, "{file}");
        }
    }

    #[test]
    fn a_users_file_is_the_users_whatever_its_folders_are_called() {
        let home = tempfile::tempdir().unwrap();
        fs::create_dir(home.path().join("bin")).unwrap();
        let names = [
            "bin/../sum.cu",
            "bin/../include/cub/sum.cuh",
            "include/crt/sum.cuh",
            "include/cccl/sum.cuh",
            "include/c++/12/sum.h",
            "nvidia/cu13/include/cuda_fp16.hpp",
            "usr/local/cuda-projects/include/sum.cuh",
            "lib/clang/18/include/sum.h",
            "triton/language/sum.py",
            "warpglass-cuda-0123456789ab/include/sum.cuh",
        ];
        for file in names.map(|name| home.path().join(name)) {
            create(&file);
            assert_eq!(IncludeRoots::default().author_of(&file), Author::User, "{}", file.display());
        }
    }

    #[test]
    fn tools_that_are_installed_but_not_in_use_are_known_by_their_own_files() {
        let home = tempfile::tempdir().unwrap();
        let author = |name: &str| {
            create(&home.path().join(name));
            IncludeRoots::default().author_of(&home.path().join(name))
        };
        assert_eq!(author("triton/compiler/code_generator.py"), Author::User);
        assert_eq!(author("triton/language/extra/libdevice.py"), Author::Library);
        assert_eq!(author("cuda/include/crt/host_defines.h"), Author::PresumedLibrary);
        assert_eq!(author("cuda/include/thrust/sort.h"), Author::PresumedLibrary);
        assert_eq!(author("cuda/include/sum.cuh"), Author::User);
    }

    #[test]
    fn a_file_of_another_machine_needs_both_a_toolkits_folder_and_a_toolkits_name() {
        let cases = [
            ("/absent/bin/../targets/x86_64-linux/include/cub/scan.cuh", Author::PresumedLibrary),
            ("/absent/bin/../include/sm_30_intrinsics.hpp", Author::PresumedLibrary),
            ("/absent/nvidia/cu13/include/cccl/cuda/std/array", Author::PresumedLibrary),
            ("/usr/local/cuda-11.0/include/cuda/std/atomic", Author::PresumedLibrary),
            ("/absent/warpglass-cuda-0123456789ab/include/cuda_fp16.hpp", Author::PresumedLibrary),
            ("/absent/include/c++/13/bits/stl_vector.h", Author::PresumedLibrary),
            ("/absent/lib/clang/18/include/__clang_cuda_math.h", Author::PresumedLibrary),
            ("/absent/bin/../sum.cu", Author::User),
            ("/absent/bin/../include/cuda_utils.cuh", Author::User),
            ("/absent/bin/../include/cuda/sum.cuh", Author::User),
            ("/absent/include/crt/sum.cuh", Author::User),
            ("/absent/include/c++/sum.h", Author::User),
            ("/absent/nvidia/cu13/sum.cu", Author::User),
            ("/usr/local/cuda-projects/include/cub/sum.cuh", Author::User),
        ];
        for (file, author) in cases {
            assert_eq!(IncludeRoots::default().author_of(Path::new(file)), author, "{file}");
        }
    }
}
