//! What is wrong with a copy by itself: its sides overlap, or one leaves a buffer of the program's.

use std::ops::Range;

use gpu::{Allocation, BufferKind, HostBuffer, Memcpy, StreamOperation, page_size};
use report::Finding;

use crate::allowance::{Allowance, Allowances};
use crate::wording::copies::{self, Borrower};

pub fn check(operation: &StreamOperation, copy: &Memcpy, allowances: Allowances) -> Vec<Finding> {
    let sides = [(&copy.destination, true), (&copy.source, false)];
    let strays = sides.into_iter().filter(|(span, _)| span.strays()).filter_map(|(span, is_written)| {
        let borrower = Borrower::of_copy(operation, span, is_written);
        let buffer = span.buffer.as_ref()?;
        Some(span.ending.as_ref().map_or_else(|| borrower.overruns(buffer), |ending| borrower.outlives(buffer, ending)))
    });
    let findings: Vec<_> = strays.collect();
    let is_onto_itself = copy.source.rows().eq(copy.destination.rows());
    if !findings.is_empty() || (is_onto_itself && allowances.has(Allowance::CopyOntoItself)) {
        return findings;
    }
    let [from, to] = [&copy.source, &copy.destination].map(|span| span.bounds());
    let shared =
        (from.start < to.end && to.start < from.end).then(|| overlap(copy.source.rows(), copy.destination.rows()));
    shared
        .flatten()
        .map(|(first, bytes)| copies::overlapping(&operation.task, copy, first, bytes))
        .into_iter()
        .collect()
}

/// The first address that two ascending lists of rows share, and how many they do.
fn overlap(ones: impl Iterator<Item = Range<u64>>, others: impl Iterator<Item = Range<u64>>) -> Option<(u64, u64)> {
    let mut ones = ones.peekable();
    let mut others = others.peekable();
    let mut first = None;
    let mut bytes = 0;
    while let (Some(one), Some(other)) = (ones.peek(), others.peek()) {
        let shared = one.start.max(other.start)..one.end.min(other.end);
        if !shared.is_empty() {
            first = first.or(Some(shared.start));
            bytes += shared.end - shared.start;
        }
        if one.end <= other.end {
            ones.next()
        } else {
            others.next()
        };
    }
    Some((first?, bytes))
}

/// Programs widen a range to whole pages before they register it. It may then start in some other buffer.
pub fn is_meant(range: &Allocation, buffer: &HostBuffer) -> bool {
    let page = page_size() as u64;
    let fills_first_page = buffer.addresses.end >= range.address + page && buffer.kind != BufferKind::Frame;
    !range.address.is_multiple_of(page) || fills_first_page
}

/// For a range that [`is_meant`] for the buffer. Its size or its end may have been rounded up to a page.
pub fn check_registration(call: &'static str, range: &Allocation, buffer: &HostBuffer) -> Option<Finding> {
    let page = page_size() as u64;
    let end = range.range().end;
    let slack = if range.size.is_multiple_of(page) || end.is_multiple_of(page) { page - 1 } else { 0 };
    let borrower = Borrower::of_registration(call, range);
    match buffer.ending() {
        Some(ending) => Some(borrower.outlives(buffer, &ending)),
        None => (end > buffer.limit + slack).then(|| borrower.overruns(buffer)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_overlap_only_where_they_share_bytes() {
        let rows = |start: u64, pitch: u64| (0..4).map(move |row| start + row * pitch..start + row * pitch + 8);
        assert_eq!(overlap(rows(0, 16), rows(8, 16)), None, "the two halves of an image");
        assert_eq!(overlap(rows(0, 16), rows(7, 16)), Some((7, 4)));
        assert_eq!(overlap(rows(16, 16), rows(0, 16)), Some((16, 24)), "scrolled by a row");
        assert_eq!(overlap(rows(0, 32), rows(8, 8)), Some((32, 8)), "rows are packed in place");
    }
}
