//! Shows nvcc a source that it could not read in place, because of its encoding or its path.
//!
//! The source and the user's headers are copied as UTF-8 into a tree of the same shape. Each copy opens with a
//! `#line` directive, so diagnostics, line tables and `__FILE__` all name the original.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use report::text::{QUOTE_IN_PATH, decode};

use super::{extension, nvcc_can_name, plain_name};

pub(crate) struct Mirror {
    /// The file to compile: the original, when that will do.
    pub source: PathBuf,
    folders: Vec<PathBuf>,
    /// Every place where an included name was sought. A header that appears at one of them changes the program.
    pub consulted: BTreeSet<PathBuf>,
}

impl Mirror {
    /// `folders` are those of `-I`. Any copies go under `staging`.
    pub fn new(source: &Path, folders: &[PathBuf], staging: &Path) -> io::Result<Self> {
        let (files, consulted) = reachable(source, folders);
        let nameable = |path: &Path| nvcc_can_name(path) && std::path::absolute(path).is_ok_and(|p| nvcc_can_name(&p));
        // In GBK or Shift-JIS a character may end in the byte of a backslash, and a comment then swallows a line.
        let readable = files.iter().all(|(_, bytes)| str::from_utf8(bytes).is_ok());
        let lower_case = source.extension() == Some(&extension(source));
        if readable && lower_case && nameable(source) && folders.iter().all(|folder| nameable(folder)) {
            return Ok(Self { source: source.to_owned(), folders: folders.to_vec(), consulted });
        }

        let tree = staging.join("mirror");
        for (path, bytes) in &files {
            let copy = reflect(&tree, parent(path))?.join(path.file_name().unwrap_or_default());
            fs::write(copy, labelled(path, bytes))?;
        }
        // nvcc sees every folder through a link with a plain name. The originals come last, for computed includes.
        let originals: Vec<&Path> = [parent(source)].into_iter().chain(folders.iter().map(PathBuf::as_path)).collect();
        let mut links = Vec::new();
        let reflections = originals.iter().map(|folder| reflect(&tree, folder));
        for target in reflections.chain(originals.iter().map(std::path::absolute)) {
            let link = staging.join(format!("folder{}", links.len()));
            symlink(target?, &link)?;
            links.push(link);
        }
        let home = links.remove(0);
        let mut copy = home.join(source.file_name().unwrap_or_default());
        if !lower_case || !nvcc_can_name(&copy) {
            let plain = format!("{}~", plain_name(source.file_stem().unwrap_or_default()));
            let renamed = home.join(plain).with_extension(extension(source));
            fs::copy(&copy, &renamed)?;
            copy = renamed;
        }
        Ok(Self { source: copy, folders: links, consulted })
    }

    pub fn include_flags(&self) -> Vec<OsString> {
        self.folders.iter().flat_map(|folder| ["-I".into(), folder.into()]).collect()
    }
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."))
}

/// Makes the counterpart of `folder` under `tree`.
fn reflect(tree: &Path, folder: &Path) -> io::Result<PathBuf> {
    let mut reflection = tree.to_owned();
    for component in std::path::absolute(folder)?.components() {
        match component {
            Component::Normal(name) => reflection.push(name),
            Component::ParentDir if reflection != tree => drop(reflection.pop()),
            _ => {}
        }
        fs::create_dir_all(&reflection)?;
    }
    Ok(reflection)
}

fn labelled(path: &Path, bytes: &[u8]) -> String {
    // The compiler would put the working directory before a relative name, so that must be fit for PTX too.
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let fit = absolute.to_str().is_some_and(|text| !text.contains('"'));
    let name = if fit { path } else { &absolute }.to_string_lossy().replace('"', QUOTE_IN_PATH);
    let escape = |byte: u8| match byte {
        b'\\' | ..b' ' | 0x7f.. => format!("\\{byte:03o}"),
        _ => char::from(byte).to_string(),
    };
    format!("#line 1 \"{}\"\n{}\n", name.bytes().map(escape).collect::<String>(), decode(bytes))
}

/// The source and the user's headers that it may include, whatever the conditions; and all the places tried.
fn reachable(source: &Path, folders: &[PathBuf]) -> (Vec<(PathBuf, Vec<u8>)>, BTreeSet<PathBuf>) {
    let mut files = Vec::new();
    let mut consulted = BTreeSet::new();
    let mut seen = BTreeSet::new();
    let mut pending = vec![source.to_owned()];
    while let Some(path) = pending.pop() {
        consulted.insert(path.clone());
        if !seen.insert(fs::canonicalize(&path).unwrap_or_default()) {
            continue;
        }
        let Ok(bytes) = fs::read(&path) else { continue };
        for (name, quoted) in decode(&bytes).lines().filter_map(included) {
            let beside = path.parent().filter(|_| quoted);
            for candidate in beside.into_iter().chain(folders.iter().map(PathBuf::as_path)).map(|f| f.join(name)) {
                if candidate.is_file() {
                    pending.push(candidate);
                    break;
                }
                consulted.insert(candidate);
            }
        }
        files.push((path, bytes));
    }
    (files, consulted)
}

/// The name in an `#include` line, and whether it is in quotes.
fn included(line: &str) -> Option<(&str, bool)> {
    let rest = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?.trim_start();
    let name = rest.strip_prefix(['"', '<'])?.split(['"', '>']).next()?;
    Some((name, rest.starts_with('"')))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn project(folder: &Path, name: &str, header: &[u8]) -> (PathBuf, Mirror) {
        fs::create_dir_all(folder.join("src")).unwrap();
        fs::create_dir_all(folder.join("staging")).unwrap();
        let source = folder.join("src").join(name);
        fs::write(&source, "#include <stdio.h>\n # include \"../size.h\"\n#include \"later.h\"\n").unwrap();
        fs::write(folder.join("size.h"), header).unwrap();
        let mirror = Mirror::new(&source, &[], &folder.join("staging")).unwrap();
        (source, mirror)
    }

    #[test]
    fn a_clean_source_is_compiled_in_place() {
        let folder = tempfile::tempdir().unwrap();
        let (source, mirror) = project(folder.path(), "sum.cu", b"#include \"src/../size.h\"");
        assert_eq!(mirror.source, source);
        assert!(mirror.consulted.contains(&folder.path().join("src/later.h")));
    }

    #[test]
    fn a_header_in_utf_16_is_found_from_the_copy() {
        let folder = tempfile::tempdir().unwrap();
        let (_, mirror) = project(folder.path(), "a,\"b.cu", b"\xff\xfei\0n\0t\0");
        assert!(nvcc_can_name(&mirror.source));
        assert!(
            fs::read_to_string(&mirror.source).unwrap().contains("/src/a,\\357\\200\\242b.cu\"\n#include <stdio.h>")
        );
        let header = fs::read_to_string(mirror.source.with_file_name("../size.h")).unwrap();
        assert!(header.ends_with("/src/../size.h\"\nint\n"), "{header}");
    }
}
