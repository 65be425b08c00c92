//! Which of the architectures on a command line to build: the one whose code the GPU's driver would choose.

use crate::ptxas::leading_number;

/// CUDA 13 compiles for nothing older.
pub(crate) const OLDEST_ARCHITECTURE: u32 = 75;
/// Names that stand for the GPU at hand, among others.
const ANY_GPU: [&str; 3] = ["native", "all", "all-major"];

/// What a source that names no architecture is compiled for. Hopper's `wgmma` and `setmaxnreg` are only in `sm_90a`.
pub(crate) fn own_architecture(gpu: u32) -> String {
    if gpu == 90 { "90a".to_owned() } else { gpu.to_string() }
}

/// Asks nvcc for machine code and PTX of this architecture alone. `-arch=sm_90a` would compile for `sm_90` as well.
pub(super) fn only(architecture: &str) -> String {
    if architecture.ends_with(['a', 'f']) && leading_number(architecture).is_some() {
        format!("-gencode=arch=compute_{architecture},code=[sm_{architecture},compute_{architecture}]")
    } else {
        format!("-arch=sm_{architecture}")
    }
}

/// What `-arch`, `-code` and `-gencode` ask for.
#[derive(Clone, Debug, Default)]
pub(super) struct Requests {
    arch: Option<String>,
    codes: Vec<String>,
    generated: Vec<FatbinImage>,
}

/// One entry of a fat binary.
#[derive(Clone, Debug)]
struct FatbinImage {
    /// What the source is compiled for, which sets `__CUDA_ARCH__`: `80` or `90a`.
    source: String,
    /// `sm_86` for machine code, `compute_80` for PTX.
    code: String,
}

/// The one architecture to build.
#[derive(Debug)]
pub(crate) struct ArchitectureChoice {
    /// Such as `80` or `90a`.
    pub name: String,
    /// For a build that runs here, but would not on the real GPU.
    pub note: Option<String>,
}

impl Requests {
    pub fn arch(&mut self, name: &str) {
        self.arch = words(name).next().map(str::to_owned);
    }

    pub fn code(&mut self, list: &str) {
        self.codes.extend(words(list).map(str::to_owned));
    }

    /// `arch=compute_80,code=[sm_80,compute_80]`, in either order.
    pub fn gencode(&mut self, value: &str) {
        let mut source = "";
        let mut codes = Vec::new();
        let mut key = "";
        for word in words(value) {
            match word {
                "arch" | "code" => key = word,
                _ if key == "arch" => source = bare(word),
                _ => codes.push(word),
            }
        }
        self.generated.extend(codes.into_iter().map(|code| FatbinImage::new(source, code)));
    }

    pub fn choose(&self, gpu: u32, unless_requested: &str) -> ArchitectureChoice {
        let mut images = self.images(gpu);
        // The driver takes machine code before PTX, and then the newest.
        images.sort_by_key(|image| (image.is_machine_code(), rank(bare(&image.code)), rank(&image.source)));
        if let Some(image) = images.iter().rfind(|image| image.runs_on(gpu)) {
            return ArchitectureChoice { name: supported(&image.source), note: None };
        }
        images.sort_by_key(|image| rank(&image.source));
        let old_enough = |image: &&FatbinImage| leading_number(&image.source).is_some_and(|number| number <= gpu);
        if let Some(image) = images.iter().rfind(old_enough) {
            let note = format!(
                "none of the code that these flags ask for runs on a real sm_{gpu} GPU, which would give \
                 `cudaErrorNoKernelImageForDevice`; Warpglass runs the PTX behind `{}` instead. To build for that \
                 GPU, add `-gencode arch=compute_{gpu},code=sm_{gpu}`",
                image.code
            );
            return ArchitectureChoice { name: supported(&image.source), note: Some(note) };
        }
        // nvcc says what is wrong with a name, and the runtime that the code is too new.
        let name = images.first().map_or_else(|| unless_requested.to_owned(), |image| image.source.clone());
        ArchitectureChoice { name: supported(&name), note: None }
    }

    fn images(&self, gpu: u32) -> Vec<FatbinImage> {
        let mut images = self.generated.clone();
        let arch = match self.arch.as_deref() {
            Some(name) if ANY_GPU.contains(&name) => Some(format!("sm_{gpu}")),
            name => name.map(str::to_owned),
        };
        match arch {
            // Alone, it brings PTX for later GPUs too, even if it is `sm_90a`.
            Some(arch) if self.codes.is_empty() => {
                let portable = format!("compute_{}", bare(&arch).trim_end_matches(['a', 'f']));
                images.extend([&arch, &portable].map(|code| FatbinImage::new(bare(&arch), code)));
            }
            _ => {
                let image = |code: &String| FatbinImage::new(bare(arch.as_ref().unwrap_or(code)), code);
                images.extend(self.codes.iter().map(image));
            }
        }
        images
    }
}

impl FatbinImage {
    fn new(source: &str, code: &str) -> Self {
        Self { source: source.to_owned(), code: code.to_owned() }
    }

    fn is_machine_code(&self) -> bool {
        self.code.starts_with("sm_")
    }

    fn runs_on(&self, gpu: u32) -> bool {
        let Some(number) = leading_number(bare(&self.code)) else { return false };
        if self.code.ends_with('a') {
            number == gpu
        } else if self.code.ends_with('f') || self.is_machine_code() {
            number <= gpu && number / 10 == gpu / 10
        } else {
            number <= gpu
        }
    }
}

fn words(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', '=', '[', ']', '"', '\\', ' ']).filter(|word| !word.is_empty())
}

fn bare(name: &str) -> &str {
    ["sm_", "compute_", "lto_"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name)
}

/// `90a` comes after `90`.
fn rank(name: &str) -> (Option<u32>, usize) {
    (leading_number(name), name.len())
}

fn supported(name: &str) -> String {
    match leading_number(name) {
        Some(..OLDEST_ARCHITECTURE) => OLDEST_ARCHITECTURE.to_string(),
        _ => name.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use crate::flags::tests::flags;

    #[test]
    fn the_source_is_compiled_as_for_the_code_that_the_driver_would_choose() {
        for (line, gpu, expected) in [
            ("", 86, "75"),
            ("-arch=sm_60", 86, "75"),
            ("-arch=native", 86, "86"),
            ("-arch=native", 61, "75"),
            ("--gpu-architecture=all-major", 86, "86"),
            ("-gencode arch=compute_80,code=sm_80", 86, "80"),
            ("-gencode=arch=compute_52,code=sm_52 -gencode arch=compute_80,code=\\\"sm_80,sm_90\\\"", 90, "80"),
            ("--generate-code=arch=compute_75,code=[compute_75,sm_75] -gencode=arch=compute_120,code=sm_120", 86, "75"),
            ("-gencode arch=compute_75,code=sm_90", 90, "75"),
            ("-gencode code=sm_90,arch=compute_80", 90, "80"),
            ("-arch=compute_80 -code=sm_86,sm_90", 90, "80"),
            ("-gencode arch=compute_80,code=sm_80 -gencode arch=compute_86,code=compute_86", 89, "80"),
            ("-gencode arch=compute_75,code=compute_75 -gencode arch=compute_86,code=sm_86", 90, "75"),
            ("-gencode arch=compute_80,code=compute_80 -gencode arch=compute_90a,code=sm_90a", 120, "80"),
            ("-gencode arch=compute_90,code=sm_90 -gencode arch=compute_90a,code=sm_90a", 90, "90a"),
            ("-gencode arch=compute_120f,code=sm_120f", 121, "120f"),
            ("-arch=sm_90a", 120, "90a"),
            ("-gencode arch=compute_120,code=sm_120 -arch=sm_90a", 86, "90a"),
            ("-arch=sm_banana", 86, "banana"),
        ] {
            let choice = flags(line).architecture(gpu, "75");
            assert_eq!((choice.name.as_str(), choice.note), (expected, None), "{line}");
            assert!(flags(line).rest.is_empty(), "{line}");
        }
    }

    #[test]
    fn code_that_the_real_gpu_would_refuse_gets_a_note() {
        for (line, gpu, expected) in [
            ("-arch compute_35 -code sm_35", 86, "75"),
            ("-gencode arch=compute_80,code=sm_80", 90, "80"),
            ("-gencode arch=compute_75,code=sm_90", 80, "75"),
            ("-gencode arch=compute_90a,code=[sm_90a,compute_90a]", 120, "90a"),
            ("-gencode arch=compute_100f,code=compute_100f", 120, "100f"),
        ] {
            let choice = flags(line).architecture(gpu, "75");
            assert_eq!(choice.name, expected, "{line}");
            assert!(choice.note.is_some_and(|note| note.contains("cudaErrorNoKernelImageForDevice")), "{line}");
        }
    }
}
