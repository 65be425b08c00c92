//! The rules of `ARCHITECTURE.md` and `CONTRIBUTING.md` that the compiler does not enforce.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

/// Each is one thing, as several layers see it.
const SHARED_NAMES: &str = "Allocation Dim Error Function Instruction Kernel Launch Member Module Operand Parameter \
    Parser Replayed Report Result Side Signature Space Strand Stream TensorMap Token Type Warp Window Wrapper";

/// Their modules import in one direction only.
const LAYERED_CRATES: [&str; 2] = ["api", "engine"];

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(root().join(path)).unwrap()
}

fn matches(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

/// From the lowest up, as the map lists them.
fn crates() -> Vec<String> {
    let rows = matches(r"(?m)^\| (`[a-z]+`(?:, `[a-z]+`)*) \|", &read("ARCHITECTURE.md"));
    rows.iter().flat_map(|row| matches("`([a-z]+)`", row)).collect()
}

/// A crate's files by their paths below `src`, without their tests and comments.
fn sources(name: &str) -> BTreeMap<PathBuf, String> {
    let top = root().join("crates").join(name).join("src");
    let mut files = BTreeMap::new();
    let mut pending = vec![top.clone()];
    while let Some(path) = pending.pop() {
        if ["tests", "tests.rs", "testing.rs"].iter().any(|test| path.ends_with(test)) {
            continue;
        }
        if path.is_dir() {
            pending.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = read(&path);
            let lines = text.lines().take_while(|line| *line != "mod tests {");
            let code: Vec<_> = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
            files.insert(path.strip_prefix(&top).unwrap().to_owned(), code.join("\n"));
        }
    }
    files
}

#[test]
fn a_crate_depends_only_on_those_before_it_in_the_map() {
    let crates = crates();
    assert_eq!(
        crates.len(),
        fs::read_dir(root().join("crates")).unwrap().count(),
        "ARCHITECTURE.md must list each crate"
    );
    let dependencies = |name: &str| {
        let manifest = read(format!("crates/{name}/Cargo.toml"));
        matches(r"(?m)^([a-z]+)(?:\.workspace| = \{ workspace)", manifest.split("[dev-dependencies]").next().unwrap())
    };
    for (position, name) in crates.iter().enumerate() {
        let later = dependencies(name).into_iter().find(|other| crates[position..].contains(other));
        assert_eq!(later, None, "`{name}` depends on a crate that comes after it");
    }
    assert!(!dependencies("profile").contains(&"check".to_owned()), "the observers must not know each other");
    assert!(!dependencies("warpglass").contains(&"gpu".to_owned()), "the command would build the GPU a second time");
}

/// For each top module of a crate, the others that it names.
fn imports(name: &str) -> BTreeMap<String, BTreeSet<String>> {
    let mut files = sources(name);
    let lib = files.remove(Path::new("lib.rs")).unwrap();
    let mut homes: BTreeMap<_, _> = matches(r"mod (\w+);", &lib).into_iter().map(|top| (top.clone(), top)).collect();
    for export in matches("pub use ([^;]+);", &lib) {
        let words = matches(r"(\w+)", &export);
        homes.extend(words[1..].iter().map(|item| (item.clone(), words[0].clone())));
    }
    let mut imports: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (path, code) in files {
        let top = path.with_extension("").iter().next().unwrap().to_string_lossy().into_owned();
        let is_top_file = path.iter().count() == 1 || path == Path::new(&top).join("mod.rs");
        let from_root = if is_top_file { "(?:crate|super)" } else { "crate" };
        let paths = matches(&format!(r"\b{from_root}::(\w+|\{{[^;]*\}})"), &code);
        let named = paths.iter().flat_map(|path| matches(r"(\w+)", path)).filter_map(|word| homes.get(&word));
        imports.entry(top.clone()).or_default().extend(named.filter(|home| **home != top).cloned());
    }
    imports
}

#[test]
fn modules_import_in_no_circle() {
    for name in LAYERED_CRATES {
        let mut left = imports(name);
        assert!(left.values().any(|imported| !imported.is_empty()));
        while let Some(lowest) = left.iter().find(|(_, imported)| imported.iter().all(|it| !left.contains_key(it))) {
            left.remove(&lowest.0.clone());
        }
        assert!(left.is_empty(), "some of these modules of `{name}` import each other: {left:#?}");
    }
}

#[test]
fn a_type_name_has_one_meaning() {
    let mut places: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for name in crates() {
        for (path, code) in sources(&name) {
            for defined in matches(r"(?m)^(?:pub(?:\(\w+\))? )?(?:struct|enum|trait|type) ([A-Z]\w*)", &code) {
                places.entry(defined).or_default().push(Path::new(&name).join(&path));
            }
        }
    }
    places.retain(|defined, paths| paths.len() > 1 && !SHARED_NAMES.split(' ').any(|shared| shared == defined));
    assert!(places.is_empty(), "give each of these a name that says what it is: {places:#?}");
}

#[test]
fn each_assignment_has_a_statement_of_its_own() {
    for name in crates() {
        for (path, code) in sources(&name) {
            let packed = matches(r"(?m)^ *((?:let )?\([\w ,.*]+\) = (?:\([^()]*,.*\)|Default::default\(\));)$", &code);
            assert!(packed.is_empty(), "{name}/{}: {packed:?}", path.display());
        }
    }
}

#[test]
fn a_crate_that_needs_no_unsafe_code_forbids_it() {
    for name in crates() {
        let files = sources(&name);
        let needs_it = files.values().any(|code| !matches(r"\b(unsafe)\b", code).is_empty());
        assert!(needs_it || files[Path::new("lib.rs")].contains("#![forbid(unsafe_code)]"), "`{name}` does not");
    }
}
