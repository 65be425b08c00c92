//! The file: a line that names the format, then an LZ4 frame with a line of JSON and the buffers' bytes.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use lz4_flex::frame::{BlockSize, FrameDecoder, FrameEncoder, FrameInfo};

use crate::Launch;

pub const EXTENSION: &str = "launch";
const SIGNATURE: &str = "warpglass launch ";
const VERSION: u32 = 1;
const LONGEST_SIGNATURE: u64 = 32;
/// It holds the PTX.
const LONGEST_HEADING: u64 = 1 << 30;
/// Ends the frame's contents. A frame that is cut between two blocks reads as if it were whole.
const END: &[u8] = b"end\n";

#[derive(Debug, thiserror::Error)]
#[error("{} {fault}", path.display())]
pub struct Error {
    path: PathBuf,
    fault: FileFault,
}

#[derive(Debug, thiserror::Error)]
enum FileFault {
    #[error("cannot be read: {0}")]
    Unreadable(io::Error),
    #[error("is no saved launch; `--save-launches FOLDER` writes them")]
    Foreign,
    #[error("has version {0} of the format, and this Warpglass reads version {VERSION}: use a newer one")]
    Newer(u32),
    #[error("is cut short: copy it again")]
    Cut,
    #[error("is damaged ({0}): copy it again, or save the launch anew")]
    Damaged(String),
}

impl From<io::Error> for FileFault {
    fn from(error: io::Error) -> FileFault {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => FileFault::Cut,
            _ if error.raw_os_error().is_some() => FileFault::Unreadable(error),
            _ => FileFault::Damaged(error.to_string()),
        }
    }
}

pub fn is_launch_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == EXTENSION)
}

impl Launch {
    pub fn write(&self, mut file: impl Write) -> io::Result<()> {
        writeln!(file, "{SIGNATURE}{VERSION}")?;
        let info = FrameInfo::new().block_size(BlockSize::Max256KB).block_checksums(true);
        let mut frame = FrameEncoder::with_frame_info(info, file);
        frame.write_all(&serde_json::to_vec(self)?)?;
        frame.write_all(b"\n")?;
        for buffer in &self.buffers {
            frame.write_all(&buffer.before)?;
            frame.write_all(&buffer.after)?;
        }
        frame.write_all(END)?;
        frame.finish()?.flush()
    }

    pub fn read(path: &Path) -> Result<Launch, Error> {
        with_file(path, whole)
    }

    #[cfg(fuzzing)]
    pub fn read_from(bytes: &[u8]) -> Option<Launch> {
        whole(bytes).ok()
    }

    /// Without the buffers' contents.
    pub fn read_heading(path: &Path) -> Result<Launch, Error> {
        with_file(path, |file| heading(&mut frame(file)?))
    }
}

fn with_file(path: &Path, read: impl FnOnce(BufReader<File>) -> Result<Launch, FileFault>) -> Result<Launch, Error> {
    let file = File::open(path).map_err(FileFault::Unreadable);
    file.and_then(|file| read(BufReader::new(file))).map_err(|fault| Error { path: path.to_owned(), fault })
}

fn frame<R: BufRead>(mut file: R) -> Result<FrameDecoder<R>, FileFault> {
    let mut line = Vec::new();
    file.by_ref().take(LONGEST_SIGNATURE).read_until(b'\n', &mut line)?;
    let version = str::from_utf8(&line).ok().and_then(|line| line.strip_prefix(SIGNATURE)?.trim_end().parse().ok());
    match version {
        Some(VERSION) => Ok(FrameDecoder::new(file)),
        Some(newer) if newer > VERSION => Err(FileFault::Newer(newer)),
        _ if SIGNATURE.as_bytes().starts_with(&line) => Err(FileFault::Cut),
        _ => Err(FileFault::Foreign),
    }
}

fn heading(contents: &mut impl BufRead) -> Result<Launch, FileFault> {
    let mut line = Vec::new();
    contents.take(LONGEST_HEADING).read_until(b'\n', &mut line)?;
    if line.last() != Some(&b'\n') {
        return Err(FileFault::Cut);
    }
    serde_json::from_slice(&line).map_err(|error| FileFault::Damaged(error.to_string()))
}

fn whole(file: impl BufRead) -> Result<Launch, FileFault> {
    let mut contents = frame(file)?;
    let mut launch = heading(&mut contents)?;
    if !launch.buffers.is_sorted_by(|earlier, later| earlier.end() <= later.address) {
        return Err(FileFault::Damaged("its buffers overlap".to_owned()));
    }
    let has_results = launch.has_results();
    for buffer in launch.buffers.iter_mut().filter(|buffer| !buffer.is_freed) {
        buffer.before = bytes(&mut contents, buffer.size)?;
        if has_results {
            buffer.after = bytes(&mut contents, buffer.size)?;
        }
    }
    if bytes(&mut contents, END.len() as u64)? != END {
        return Err(FileFault::Damaged("its buffers are not as long as it says".to_owned()));
    }
    Ok(launch)
}

/// Takes memory only as the bytes come, whatever `count` claims.
fn bytes(contents: &mut impl Read, count: u64) -> Result<Vec<u8>, FileFault> {
    let mut bytes = Vec::new();
    contents.take(count).read_to_end(&mut bytes)?;
    if bytes.len() as u64 == count { Ok(bytes) } else { Err(FileFault::Cut) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{LaunchEnding, SavedBuffer, SavedMemory, SavedOutcome, SavedSource};

    fn sample() -> Launch {
        let live = SavedBuffer {
            before: (0..200).collect(),
            after: vec![7; 200],
            ..SavedBuffer::new(4096, 200, SavedMemory::Device)
        };
        let freed = SavedBuffer { is_freed: true, ..SavedBuffer::new(8192, 1 << 40, SavedMemory::Managed) };
        Launch {
            kernel: "_Z3addPf".to_owned(),
            sources: vec![SavedSource { ptx: ".version 8.0\n// \"é\"\n".to_owned(), build_options: String::new() }],
            parameters: 4096u64.to_le_bytes().into(),
            buffers: vec![live, freed],
            outcome: Some(SavedOutcome { ending: LaunchEnding::Finished, seconds: Some(0.25), has_results: true }),
            ..Launch::default()
        }
    }

    fn written(launch: &Launch) -> Vec<u8> {
        let mut file = Vec::new();
        launch.write(&mut file).unwrap();
        file
    }

    #[test]
    fn what_is_written_is_read() {
        assert_eq!(whole(&written(&sample())[..]).unwrap(), sample());
    }

    #[test]
    fn a_file_that_is_cut_anywhere_says_so() {
        let file = written(&sample());
        // The last four bytes only end the frame.
        for length in 0..file.len() - 4 {
            assert!(matches!(whole(&file[..length]), Err(FileFault::Cut)), "{length}: {:?}", whole(&file[..length]));
        }
    }

    #[test]
    fn a_damaged_file_is_refused_or_reads_the_same() {
        let mut rng = fastrand::Rng::with_seed(1);
        let file = written(&sample());
        for _ in 0..5000 {
            let mut damaged = file.clone();
            for _ in 0..rng.usize(1..4) {
                let at = rng.usize(..damaged.len());
                match rng.u8(..3) {
                    0 => damaged[at] = rng.u8(..),
                    1 => _ = damaged.remove(at),
                    _ => damaged.insert(at, rng.u8(..)),
                }
            }
            assert!(whole(&damaged[..]).ok().is_none_or(|launch| launch == sample()));
        }
    }

    #[test]
    fn sizes_that_lie_take_no_memory() {
        for (size, is_cut) in [(u64::MAX >> 1, true), (100, false)] {
            let mut launch = sample();
            launch.buffers.truncate(1);
            launch.buffers[0].size = size;
            assert_eq!(matches!(whole(&written(&launch)[..]).unwrap_err(), FileFault::Cut), is_cut);
        }
    }

    #[test]
    fn other_files_and_newer_versions_are_named() {
        assert!(matches!(whole(&b"\x7fELF\x02\x01"[..]), Err(FileFault::Foreign)));
        assert!(matches!(whole(&b"warpglass launch 2\n..."[..]), Err(FileFault::Newer(2))));
    }
}
