//! Keeps the examples working, and true what the pages quote of them.
//!
//! A `console` block that names `examples/` has commands, each after a `$`, and lines of their output. Each line must be in the
//! real output, in that order. It may be just the start of one, and `...` stands for lines left out. A figure in bold
//! must be in a block of the same section. `UPDATE_DOCS=1` rewrites quoted lines in which only the numbers differ.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, fs};

use libtest_mimic::Trial;

use crate::support::{Finish, Project, real_nvcc};

const COURSE_PAGES: [&str; 3] = ["examples/README.md", "examples/myths/README.md", "examples/which-memory.md"];
const PAGE_FOLDERS: [&str; 9] =
    [".", "bench", "calibration", "crates/jit", "fuzz", "docs", "docs/reference", "examples", "examples/myths"];

/// How far an estimated time may lie from the quoted one, since it follows every detail of the compiler's output.
const TIME_TOLERANCE: f64 = 0.1;

/// The compiler that the pages quote. Another allots other registers, so with it the examples only have to work.
const QUOTED_NVCC: &str = "release 13.4";

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

fn read(page: &str) -> String {
    fs::read_to_string(root().join(page)).unwrap()
}

/// The Markdown files of a folder, from the root.
fn pages_in(folder: &str) -> Vec<String> {
    let names = fs::read_dir(root().join(folder)).unwrap().map(|entry| entry.unwrap().file_name());
    let mut pages: Vec<_> = names.map(|name| format!("{folder}/{}", name.display())).collect();
    pages.retain(|page| page.ends_with(".md"));
    pages.sort();
    pages
}

fn pages() -> Vec<String> {
    PAGE_FOLDERS.into_iter().flat_map(pages_in).collect()
}

/// A command of a page, with the lines that are quoted of its output.
struct Quotation {
    page: String,
    command: String,
    lines: Vec<String>,
}

/// The fenced blocks of some Markdown that are in one language.
fn blocks<'a>(text: &'a str, language: &str) -> Vec<&'a str> {
    text.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split("```").next().unwrap()).collect()
}

fn is_quoted(line: &&str) -> bool {
    !["", "..."].contains(&line.trim())
}

fn quotations(page: String) -> Vec<Quotation> {
    let text = read(&page);
    let of_examples = blocks(&text, "console").into_iter().filter(|block| block.contains(" examples/"));
    let mut quotations = Vec::new();
    for line in of_examples.flat_map(str::lines).filter(is_quoted) {
        match line.strip_prefix("$ warpglass ") {
            Some(command) => {
                quotations.push(Quotation { page: page.clone(), command: command.to_owned(), lines: Vec::new() })
            }
            None => quotations.last_mut().expect("a block starts with a command").lines.push(line.to_owned()),
        }
    }
    quotations
}

/// One trial for each example, so that it is compiled once and each command runs once.
pub fn trials() -> Vec<Trial> {
    let mut by_example: BTreeMap<String, Vec<Quotation>> = BTreeMap::new();
    for quotation in pages().into_iter().flat_map(quotations) {
        let source = quotation.command.split(' ').find(|word| word.ends_with(".cu")).expect("a command has a source");
        by_example.entry(source.to_owned()).or_default().push(quotation);
    }
    let quoted: Vec<_> = by_example.keys().cloned().collect();
    let trial = |name: &str, test: Box<dyn FnOnce() + Send>| {
        Trial::test(format!("course::{name}"), move || {
            test();
            Ok(())
        })
    };
    let mut trials = vec![
        trial("every_example_is_run", Box::new(move || every_example_is_run(&quoted))),
        trial("bold_figures_are_quoted", Box::new(bold_figures_are_quoted)),
        trial("guides_show_real_kernels", Box::new(guides_show_real_kernels)),
        trial("links_lead_somewhere", Box::new(links_lead_somewhere)),
    ];
    for (source, quotations) in by_example {
        trials.push(trial(&source, Box::new(move || quotations_hold(&quotations))));
    }
    trials
}

fn quotations_hold(quotations: &[Quotation]) {
    let project = Project::new();
    std::os::unix::fs::symlink(root().join("examples"), project.path("examples")).unwrap();
    let has_quoted_nvcc = project.command(real_nvcc()).arg("--version").finish().stdout.contains(QUOTED_NVCC);
    let mut outputs = BTreeMap::new();
    let mut faults = Vec::new();
    for Quotation { page, command, lines } in quotations {
        let output: &String = outputs.entry(command).or_insert_with(|| {
            let outcome = project.warpglass(command).finish();
            // A program that is not meant to go wrong has checked its own result.
            if !lines.iter().any(|line| line.contains("error")) {
                outcome.exits(0);
                let has_no_verdict = ["occupancy", "debug"].iter().any(|name| command.starts_with(name));
                assert!(has_no_verdict || outcome.stdout.ends_with("OK\n"), "{}", outcome.transcript());
            }
            (outcome.stdout + &outcome.stderr).replace(&format!("{}/", root().display()), "")
        });
        let mut rest = output.lines();
        for line in lines.iter().filter(|line| has_quoted_nvcc || line.starts_with("error")) {
            let mut ahead = rest.clone();
            if ahead.any(|real| agrees(line, real)) {
                rest = ahead;
            } else if !update(page, line, output) {
                faults.push(format!("{page} quotes\n{line}\nbut `warpglass {command}` prints\n{output}"));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn value(word: &str) -> Option<f64> {
    word.trim_end_matches(['%', ',']).replace(',', "").parse().ok()
}

/// With its value in seconds if it is a time, whose unit then is no word of its own.
type Word<'a> = (&'a str, Option<f64>);

fn words(line: &str) -> Vec<Word<'_>> {
    let mut words: Vec<Word> = Vec::new();
    for word in line.split_whitespace() {
        let unit = [("ns", 1e-9), ("µs", 1e-6), ("ms", 1e-3)].into_iter().find(|unit| unit.0 == word);
        match (unit, words.last_mut()) {
            (Some((_, size)), Some((number, seconds))) => *seconds = value(number).map(|number| number * size),
            _ => words.push((word, None)),
        }
    }
    words
}

fn agrees(quoted: &str, real: &str) -> bool {
    let quoted = words(quoted);
    let real = words(real);
    let same = |pair: (&Word, &Word)| match pair {
        ((_, Some(quoted)), (_, Some(real))) => (quoted - real).abs() <= TIME_TOLERANCE * real,
        ((quoted, _), (real, _)) => quoted == real,
    };
    quoted.len() <= real.len() && quoted.iter().zip(&real).all(same)
}

/// Whether it was asked to fix a stale line, and could.
fn update(page: &str, stale: &str, output: &str) -> bool {
    static PAGE_IN_HAND: Mutex<()> = Mutex::new(());
    let outline = |line: &str| -> Vec<String> {
        words(line).iter().map(|&(word, _)| if value(word).is_some() { "#" } else { word }.to_owned()).collect()
    };
    let fresh = output.lines().find(|real| outline(real).starts_with(&outline(stale)));
    let Some(fresh) = fresh.filter(|_| env::var_os("UPDATE_DOCS").is_some()) else { return false };
    // It ends where the stale one did.
    let ends = fresh.split_whitespace().map(|word| word.as_ptr().addr() - fresh.as_ptr().addr() + word.len());
    let fresh = &fresh[..ends.take(stale.split_whitespace().count()).last().unwrap_or(0)];
    let _guard = PAGE_IN_HAND.lock();
    fs::write(root().join(page), read(page).replace(&format!("\n{stale}\n"), &format!("\n{fresh}\n"))).is_ok()
}

fn every_example_is_run(quoted: &[String]) {
    for folder in ["examples", "examples/guides", "examples/myths"] {
        for entry in fs::read_dir(root().join(folder)).unwrap() {
            let path = format!("{folder}/{}", entry.unwrap().file_name().display());
            assert!(!path.ends_with(".cu") || quoted.contains(&path), "no page runs {path}");
        }
    }
}

fn bold_figures_are_quoted() {
    for page in COURSE_PAGES {
        for section in read(page).split("\n## ") {
            let quoted: Vec<_> = blocks(section, "console").into_iter().flat_map(str::split_whitespace).collect();
            for figure in section.split("**").skip(1).step_by(2) {
                let wanted: Vec<_> = figure.split_whitespace().collect();
                let matches =
                    |run: &[&str]| run.iter().map(|word| word.trim_end_matches([',', ':'])).eq(wanted.clone());
                assert!(quoted.windows(wanted.len()).any(matches), "{page}: no run in its section shows **{figure}**");
            }
        }
    }
}

/// Each guide shows a kernel, and takes its lines from a program that the tests run.
fn guides_show_real_kernels() {
    let folders = ["examples", "examples/guides"].map(|folder| root().join(folder));
    let files = folders.iter().flat_map(fs::read_dir).flatten().map(|entry| entry.unwrap().path());
    let programs: Vec<_> = files.flat_map(fs::read_to_string).collect();
    for page in pages_in("docs").into_iter().filter(|page| !page.ends_with("glossary.md")) {
        let text = read(&page);
        let kernels = blocks(&text, "cuda");
        assert!(!kernels.is_empty(), "{page} shows no kernel");
        for kernel in kernels {
            let has_it = |program: &String| kernel.lines().filter(is_quoted).all(|line| program.contains(line.trim()));
            assert!(programs.iter().any(has_it), "{page} shows lines that no example has:\n{kernel}");
        }
    }
}

/// As GitHub makes them of the headings.
fn anchors(text: &str) -> Vec<String> {
    let headings = text.lines().filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches('#').trim());
    let is_dropped = |c: char| !c.is_alphanumeric() && !"-_ ".contains(c);
    headings.map(|heading| heading.to_lowercase().replace(is_dropped, "").replace(' ', "-")).collect()
}

fn links_lead_somewhere() {
    let mut broken = Vec::new();
    for page in pages() {
        let text = read(&page);
        let prose: String = text.split('`').step_by(2).collect();
        let links = prose.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let own = root().join(&page);
            let target = if file.is_empty() { own } else { own.with_file_name(file) };
            let has_anchor = || anchors(&fs::read_to_string(&target).unwrap()).iter().any(|found| found == anchor);
            if !target.exists() || !(anchor.is_empty() || has_anchor()) {
                broken.push(format!("{page} links to {link}"));
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}
