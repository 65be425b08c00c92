//! A message with labelled source excerpts, notes and help.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::{calls, with_brief_names};
use crate::text::{printable, shown_path};
use crate::{Location, Sources};

pub(super) struct Diagnostic<'a> {
    pub level: Level<'a>,
    pub id: Option<&'a str>,
    pub message: &'a str,
    pub locations: &'a [Location],
    pub notes: &'a [String],
    pub help: &'a str,
}

impl Diagnostic<'_> {
    /// Ends with an empty line.
    pub fn render(&self, sources: &mut Sources, colour: bool) -> String {
        let mut title = self.level.clone().primary_title(readable(self.message));
        if let Some(id) = self.id {
            title = title.id(id);
        }
        let mut group = Group::with_title(title);

        let calls = calls::leading_to(self.locations);
        let (shown, unread): (Vec<_>, Vec<_>) =
            self.locations.iter().chain(&calls).partition(|place| sources.line(&place.file, place.line).is_some());
        for (index, place) in shown.iter().enumerate() {
            if shown[..index].iter().all(|earlier| earlier.file != place.file) {
                let places: Vec<_> = shown.iter().copied().filter(|other| other.file == place.file).collect();
                group = group.element(excerpt(&places, &self.locations[0], sources));
            }
        }
        if let (true, Some(first)) = (shown.is_empty(), unread.first().filter(|place| place.line > 0)) {
            group = group.element(Origin::path(shown_path(&first.file)).line(first.line as usize));
        }

        let labels =
            unread.iter().filter(|place| !place.label.is_empty()).map(|place| format!("at {place}: {}", place.label));
        for note in labels.chain(self.notes.iter().cloned()) {
            group = group.element(Level::NOTE.message(readable(&note)));
        }
        if !self.help.is_empty() {
            // Names stay whole here, since the user may have to type them.
            group = group.element(Level::HELP.message(printable(self.help)));
        }
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&[group]) + "\n\n"
    }
}

fn readable(text: &str) -> String {
    printable(&with_brief_names(text)).into_owned()
}

/// The lines of one file from the first place to the last. The renderer folds what lies between them.
fn excerpt<'a>(
    places: &[&Location],
    primary: &Location,
    sources: &mut Sources,
) -> Snippet<'a, annotate_snippets::Annotation<'a>> {
    let file = &places[0].file;
    let lines = places.iter().map(|place| place.line);
    let first = lines.clone().min().unwrap_or(1);
    let last = lines.max().unwrap_or(1);
    let mut text = String::new();
    let mut annotations = Vec::new();
    for number in first..=last {
        let line = sources.line(file, number).unwrap_or_default().to_owned();
        for &place in places.iter().filter(|place| place.line == number) {
            let span = sources.span(place).unwrap_or_default();
            let shown_offset = |offset: usize| text.len() + printable(&line[..offset]).len();
            let kind = if std::ptr::eq(place, primary) { AnnotationKind::Primary } else { AnnotationKind::Context };
            let label = (!place.label.is_empty()).then(|| readable(&place.label));
            annotations.push(kind.span(shown_offset(span.start)..shown_offset(span.end)).label(label));
        }
        text += &printable(&line);
        text.push('\n');
    }
    Snippet::source(text).line_start(first as usize).path(shown_path(file)).annotations(annotations)
}
