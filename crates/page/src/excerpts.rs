//! The source text that a page carries: the files that the run names, whole if there is room.

use std::collections::{BTreeSet, HashMap};

use report::{Location, Sources};
use serde_json::{Map, Value, json};

use crate::data::{embedded, shortened};

/// Of a longer file, only the surroundings of the lines that the run names are shown, so that it is quick to draw.
const MAX_LINES: usize = 2000;
/// How many lines of surroundings to try for, in turn.
const MARGINS: [usize; 3] = [30, 3, 0];
const MAX_LINE_CHARACTERS: usize = 500;

#[derive(Default)]
pub struct Excerpts {
    sources: Sources,
    /// Each path with the lines that are named in it, in the order in which they were met.
    named: Vec<(String, BTreeSet<usize>)>,
    indices: HashMap<String, usize>,
}

impl Excerpts {
    /// Notes every object with a `file` and a `line`, and turns its path into an index of [`Excerpts::files`].
    pub fn adopt_places(&mut self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.adopt_places(item)),
            Value::Object(place) if place.contains_key("file") => {
                self.adopt(place);
                for inner in ["stack", "parts"] {
                    place.get_mut(inner).into_iter().for_each(|places| self.adopt_places(places));
                }
            }
            Value::Object(fields) => fields.values_mut().for_each(|field| self.adopt_places(field)),
            _ => {}
        }
    }

    fn adopt(&mut self, place: &mut Map<String, Value>) {
        let number = |name| place.get(name).and_then(Value::as_u64).unwrap_or(0) as u32;
        let location = Location::new(place["file"].as_str().unwrap_or_default(), number("line"), number("column"));
        if location.file.is_empty() || location.line == 0 {
            place["file"] = Value::Null;
            return;
        }
        let index = *self.indices.entry(location.file.clone()).or_insert_with(|| {
            self.named.push((location.file.clone(), BTreeSet::new()));
            self.named.len() - 1
        });
        self.named[index].1.insert(location.line as usize);
        place["file"] = index.into();
        if let Some(mark) = place.contains_key("label").then(|| mark(&mut self.sources, &location)).flatten() {
            place.insert("mark".to_owned(), json!(mark));
        }
    }

    /// The files, with at most `bytes` of text. The first ones are served first.
    pub fn files(mut self, mut bytes: usize) -> Value {
        let file = |(path, named): &(String, BTreeSet<usize>)| {
            let lines = self.sources.lines(path).unwrap_or_default();
            let whole = (lines.len() <= MAX_LINES).then_some(MAX_LINES);
            let excerpts = whole.into_iter().chain(MARGINS).find_map(|margin| {
                let runs = around(named, margin, lines.len());
                if margin > 0 && runs.iter().map(|(first, last)| last + 1 - first).sum::<usize>() > MAX_LINES {
                    return None;
                }
                let excerpts: Value = runs.into_iter().map(|run| excerpt(run, lines)).collect();
                bytes = bytes.checked_sub(embedded(&excerpts).len())?;
                Some(excerpts)
            });
            let path = shortened(&report::text::shown_path(path), MAX_LINE_CHARACTERS);
            json!({ "path": path, "length": lines.len(), "excerpts": excerpts.unwrap_or_else(|| json!([])) })
        };
        self.named.iter().map(file).collect()
    }
}

/// What to underline of a place's line, in the UTF-16 units by which both scripts and SARIF count.
pub fn mark(sources: &mut Sources, place: &Location) -> Option<[usize; 2]> {
    let span = sources.span(place)?;
    let line = sources.line(&place.file, place.line)?;
    Some([span.start, span.end].map(|offset| line[..offset].encode_utf16().count()))
}

/// The first and last of each run of lines that lie within `margin` of a named one, in a file of `length` lines.
fn around(named: &BTreeSet<usize>, margin: usize, length: usize) -> Vec<(usize, usize)> {
    let mut runs: Vec<(usize, usize)> = Vec::new();
    for &line in named.range(..=length) {
        let first = line.saturating_sub(margin).max(1);
        let last = (line + margin).min(length);
        match runs.last_mut() {
            Some(run) if first <= run.1 + 1 => run.1 = last,
            _ => runs.push((first, last)),
        }
    }
    runs
}

fn excerpt((first, last): (usize, usize), lines: &[String]) -> Value {
    let text: Vec<_> = lines[first - 1..last].iter().map(|line| shortened(line, MAX_LINE_CHARACTERS)).collect();
    json!({ "first": first, "lines": text })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn surroundings_join_and_stay_inside_the_file() {
        assert_eq!(around(&[1, 4, 9, 40].into(), 1, 9), [(1, 5), (8, 9)]);
    }
}
