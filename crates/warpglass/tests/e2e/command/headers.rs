//! Fetching the headers of NVIDIA's libraries, with the real pip and wheels that the tests make.

use std::process::Command;

use toolkit::{Cache, Toolkit, ToolkitSource};

use crate::support::{Finish, Project, real_nvcc};

/// An installed toolkit has the headers already, so these need the nvcc that Warpglass fetches.
pub fn trials() -> Vec<libtest_mimic::Trial> {
    let is_installed =
        Toolkit::find(&Cache::open().unwrap()).is_ok_and(|toolkit| toolkit.origin() != ToolkitSource::Wheels);
    fetching::trials().into_iter().map(|trial| trial.with_ignored_flag(is_installed)).collect()
}

mod fetching {
    use super::*;

    crate::support::trials![
        a_parallel_build_fetches_each_library_once,
        only_a_needed_header_is_fetched_and_only_if_allowed,
        an_older_toolkit_keeps_its_own_headers_and_gets_older_ones,
        cmake_finds_the_libraries,
    ];
}

/// Each wheel's name and version, and its headers. All but the last header include the next.
const WHEELS: [(&str, &str, &[&str]); 4] = [
    ("nvidia_cublas", "13.8.0.4", &["cublas_v2.h", "cublas_api.h"]),
    ("nvidia_cublas_cu12", "12.9.1.4", &["cublas_v2.h"]),
    ("nvidia_cusolver", "12.3.4.7", &["cusolverDn.h"]),
    ("nvidia_nvtx", "13.4.92", &["nvtx3/nvToolsExt.h"]),
];

/// A project with wheels whose headers define the wheel's name as 1.
fn project() -> Project {
    let project = Project::new();
    for (name, version, headers) in WHEELS {
        let root = format!("wheels/{name}");
        let other_library = (name == "nvidia_cusolver").then_some(&"cublas_v2.h");
        for (index, header) in headers.iter().enumerate() {
            let next = headers.get(index + 1).or(other_library);
            let include = next.map(|next| format!("#include \"{next}\"\n")).unwrap_or_default();
            project.write(format!("{root}/nvidia/cu13/include/{header}"), format!("{include}#define {name} 1\n"));
        }
        let about = format!("{root}/{name}-{version}.dist-info");
        project.write(format!("{root}/nvidia/cu13/lib/unused.so"), "").write(format!("{about}/RECORD"), "");
        project
            .write(format!("{about}/METADATA"), format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"));
        project.write(format!("{about}/WHEEL"), "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
        let pack = format!("cd {root}; python3 -m zipfile -c ../{name}-{version}-py3-none-any.whl *");
        project.shell(&pack).finish().exits(0);
    }
    project
}

fn shell(project: &Project, script: &str) -> Command {
    let mut command = project.shell(script);
    command.env("WARPGLASS_CACHE", project.path("cache")).env("WARPGLASS_NVCC", real_nvcc());
    command.env("PIP_NO_INDEX", "1").env("PIP_FIND_LINKS", project.path("wheels")).env_remove("WARPGLASS_NO_INSTALL");
    command
}

fn a_parallel_build_fetches_each_library_once() {
    let makefile = "\
        app: a.o b.o c.o d.o\n\tg++ $^ -lcusolver -lcublas -lnvToolsExt -o $@\n\
        a.o: a.cpp\n\tnvcc -c $<\n\
        d.o: b.cpp\n\tg++ -pipe -Dsolver=again -x c++ -c - -o $@ < $<\n";
    let main = "#include <cstdio>\n#include <cublas_v2.h>\nextern int solver, again;\nextern \"C\" int marks;\n\
                int main() { printf(\"sum %d\\n\", nvidia_cublas + solver + again + marks); }";
    let project = project();
    project.write("Makefile", makefile).write("a.cpp", main);
    project.write("b.cpp", "#include <cusolverDn.h>\nint solver = nvidia_cusolver + nvidia_cublas;");
    project.write("c.c", "#include <nvToolsExt.h>\nint marks = nvidia_nvtx;");
    // None of the settings for Python environments may get in the way.
    project.write("pip.conf", "[install]\nprefix = elsewhere\nroot = elsewhere\nconstraint = pins.txt\nuser = true\n");
    project.write("pins.txt", "nvidia-cublas==1.0\n");
    let mut build = shell(&project, "\"$WARPGLASS\" run sh -c 'make -j 4 && ./app'");
    let outcome = build.env("PIP_CONFIG_FILE", project.path("pip.conf")).env("PIP_PREFIX", "elsewhere").finish();
    outcome.exits(0).prints("sum 6").never_says("error");
    for library in ["cuBLAS", "cuSOLVER", "NVTX"] {
        assert_eq!(outcome.stderr.matches(&format!("fetching the headers of {library}")).count(), 1, "{library}");
    }
    assert_eq!(project.shell("find cache -name unused.so").finish().exits(0).stdout, "");
    project.shell("realpath cache/*/include/cublas_v2.h").finish().exits(0).prints("/cache/warpglass-cuda-");
}

fn only_a_needed_header_is_fetched_and_only_if_allowed() {
    let project = project();
    let guarded = "#if __has_include(<nvtx3/nvToolsExt.h>)\n#include <nvtx3/nvToolsExt.h>\n#endif\nint main() {}";
    project.write("guarded.cpp", guarded).write("own.c", "#include \"cublas_utils.h\"");
    project.write("fft.c", "#include <cufft.h>").write("a.c", "#include <cublas_v2.h>\nint main() {}");
    let warpglass = |arguments: &str| shell(&project, &format!("\"$WARPGLASS\" {arguments}"));
    let offline = |arguments: &str| warpglass(arguments).env("WARPGLASS_NO_INSTALL", "1").finish();
    warpglass("run guarded.cpp").finish().exits(0).never_says("fetching");
    warpglass("run own.c").finish().exits(125).says("cublas_utils.h").never_says("fetching");
    warpglass("run fft.c").finish().exits(125).says("could not install the headers of cuFFT");
    offline("run a.c").exits(125).says("WARPGLASS_NO_INSTALL").says("doctor --install cublas");
    offline("doctor").exits(0).prints("headers        none yet");
    offline("doctor --install nvtx").exits(125).prints("FAIL  headers");
    warpglass("doctor --install cublas,nvtx").finish().exits(0).prints("headers        cublas, nvtx;");
    offline("run a.c").exits(0);

    // What the failed first run wrote must not be passed on.
    let preprocess = "printf 'first\\n#include <cusolverDn.h>\\nnvidia_cusolver' | \"$WARPGLASS\" nvcc -E -x c++ -";
    let outcome = shell(&project, preprocess).finish();
    let words: Vec<_> =
        outcome.exits(0).stdout.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    assert_eq!(words, ["first", "1"]);
}

fn an_older_toolkit_keeps_its_own_headers_and_gets_older_ones() {
    let project = project();
    let source = "#include <cufft.h>\n#include <cublas_v2.h>\nint main() { return own + nvidia_cublas_cu12; }";
    project.write("a.c", source);
    let script = r#"
        cp -rsL "$(dirname "$WARPGLASS_NVCC")/.." cuda
        rm cuda/bin/nvcc cuda/include/library_types.h
        cp "$WARPGLASS_NVCC" cuda/bin/
        : > cuda/include/library_types.h
        export WARPGLASS_NVCC="$PWD/cuda/bin/nvcc"
        "$WARPGLASS" env > /dev/null
        echo '#define own 6' > cuda/include/cufft.h
        "$WARPGLASS" run a.c"#;
    shell(&project, script).finish().exits(7).says("nvidia-cublas-cu12").never_says("cuFFT");
}

fn cmake_finds_the_libraries() {
    let lists = "cmake_minimum_required(VERSION 3.18)
        project(demo LANGUAGES C CXX)
        find_package(CUDAToolkit REQUIRED)
        add_executable(new host.cpp)
        foreach(name cublas cublasLt curand cufft cufftw cusparse cusolver)
            target_link_libraries(new CUDA::${name} CUDA::${name}_static)
        endforeach()
        target_link_libraries(new CUDA::cudart CUDA::nvToolsExt CUDA::culibos)
        find_package(CUDA REQUIRED)
        cuda_add_executable(old kernel.cu)
        target_link_libraries(old ${CUDA_CUBLAS_LIBRARIES} ${CUDA_CUFFT_LIBRARIES} ${CUDA_curand_LIBRARY})";
    let host = "#include <cublas_v2.h>\n#include <cuda_runtime.h>\nint main() { return cudaFree(0); }";
    let kernel = "#include <cstdio>\n#include <cusolverDn.h>\n__global__ void k() { printf(\"ran\\n\"); }\n\
                  int main() { k<<<1, 1>>>(); return cudaDeviceSynchronize(); }";
    let project = project();
    project.write("CMakeLists.txt", lists).write("host.cpp", host).write("kernel.cu", kernel);
    let script = "eval \"$(\"$WARPGLASS\" env)\"; cmake -B build; cmake --build build; build/new; build/old";
    shell(&project, script).finish().exits(0).prints("ran\n");
}
