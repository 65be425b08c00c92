//! The source text that a page carries: the files that the run names, whole if there is room.

use std::collections::{BTreeSet, HashMap};

use report::{Location, Sources};
use serde_json::{Map, Value, json};

use crate::data::{embedded, shortened};

/// Of a longer file, only the surroundings of the lines that the run names are shown.
const MAX_WHOLE_LINES: usize = 2000;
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
            Value::Object(place) if place.contains_key("file") => self.adopt(place),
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
            let whole = (lines.len() <= MAX_WHOLE_LINES).then_some(MAX_WHOLE_LINES);
            let excerpts = whole.into_iter().chain(MARGINS).find_map(|margin| {
                let excerpts = around(named, margin, lines);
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

/// The runs of `lines` that lie within `margin` of a named one.
fn around(named: &BTreeSet<usize>, margin: usize, lines: &[String]) -> Value {
    let mut runs: Vec<(usize, usize)> = Vec::new();
    for &line in named.range(..=lines.len()) {
        let (first, last) = (line.saturating_sub(margin).max(1), (line + margin).min(lines.len()));
        match runs.last_mut() {
            Some(run) if first <= run.1 + 1 => run.1 = last,
            _ => runs.push((first, last)),
        }
    }
    let excerpt = |(first, last): (usize, usize)| {
        let text: Vec<_> = lines[first - 1..last].iter().map(|line| shortened(line, MAX_LINE_CHARACTERS)).collect();
        json!({ "first": first, "lines": text })
    };
    runs.into_iter().map(excerpt).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn surroundings_join_and_stay_inside_the_file() {
        let lines: Vec<_> = (1..=9).map(|line| line.to_string()).collect();
        assert_eq!(
            around(&[1, 4, 9, 40].into(), 1, &lines),
            json!([{ "first": 1, "lines": ["1", "2", "3", "4", "5"] }, { "first": 8, "lines": ["8", "9"] }])
        );
    }
}
