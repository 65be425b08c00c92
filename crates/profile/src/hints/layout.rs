//! Other ways to lay out a shared array, and what its recorded requests would cost in each.

use std::ops::Range;

use report::Space;

use crate::launch::Tally;
use crate::plan::Declaration;
use crate::request::{WarpRequest, wavefronts};

/// The bytes of all 32 banks.
const BANKS: u64 = 128;
const WORD: u64 = 4;
/// The lengths of row that are tried for an array that is declared without any.
const FLAT_ROWS: [u64; 6] = [128, 256, 512, 1024, 2048, 4096];

pub struct SharedArray<'a> {
    pub name: &'a str,
    pub addresses: Range<u64>,
    /// With the bytes of an element.
    pub declared: Option<(&'a Declaration, u64)>,
    /// All that touch it, and for each whether `ptxas` has merged it from narrower ones.
    pub tallies: Vec<(&'a Tally, bool)>,
    /// Matrix instructions need their rows aligned, and only `ldmatrix` lets them lie anywhere.
    pub feeds_tensor_cores: bool,
}

/// All in bytes.
#[derive(Clone, Copy, Debug)]
pub enum ArrayLayout {
    Padded {
        row: u64,
        padding: u64,
    },
    /// Within each `span` of a row, pieces of `unit` change places by the row's number. `together` rows share a number.
    Swizzled {
        row: u64,
        together: u64,
        span: u64,
        unit: u64,
    },
}

impl ArrayLayout {
    /// `rows` are those of one plane, after which their numbers begin again.
    fn offset(self, offset: u64, rows: u64) -> u64 {
        match self {
            ArrayLayout::Padded { row, padding } => offset + offset / row * padding,
            ArrayLayout::Swizzled { row, together, span, unit } => {
                offset ^ (offset / row % rows / together % (span / unit) * unit)
            }
        }
    }

    pub fn extra_bytes(self, array: &SharedArray<'_>) -> u64 {
        match self {
            ArrayLayout::Padded { row, padding } => array.bytes().div_ceil(row) * padding,
            ArrayLayout::Swizzled { .. } => 0,
        }
    }
}

impl SharedArray<'_> {
    fn bytes(&self) -> u64 {
        self.addresses.end - self.addresses.start
    }

    /// The bytes of a declared row, and the rows of a plane.
    pub fn shape(&self) -> Option<(u64, u64)> {
        let (declaration, element) = self.declared?;
        let [.., (_, rows), (_, columns)] = declaration.extents[..] else { return None };
        Some((columns * element, rows))
    }

    /// Those that keep every access aligned: paddings first, and the smaller before the larger.
    pub fn layouts(&self) -> Vec<ArrayLayout> {
        let unmerged = self.tallies.iter().filter(|(_, is_merged)| !is_merged);
        let widest = unmerged.map(|(tally, _)| u64::from(tally.worst.bytes)).max().unwrap_or(WORD);
        let element = self.declared.map_or(1, |(_, element)| element);
        let least = if self.feeds_tensor_cores { 16 } else { widest.max(WORD) };
        let units = || [4, 8, 16, 32, 64].into_iter().filter(move |&unit: &u64| unit >= least && unit % element == 0);
        let rows = match self.shape() {
            Some((row, _)) => vec![row],
            None => FLAT_ROWS.into_iter().rev().filter(|&row| row < self.bytes() && row % element == 0).collect(),
        };
        let mut layouts = Vec::new();
        for &row in &rows {
            layouts.extend(units().map(|padding| ArrayLayout::Padded { row, padding }));
        }
        for &row in rows.iter().filter(|_| !self.feeds_tensor_cores || widest == 16) {
            let span = BANKS.min(1 << row.trailing_zeros());
            let together = (BANKS / row).max(1);
            let units = units().filter(|&unit| unit < span && self.bytes().is_multiple_of(span));
            layouts.extend(units.map(|unit| ArrayLayout::Swizzled { row, together, span, unit }));
        }
        layouts
    }

    /// The passes of all requests, if each were like its instruction's worst.
    pub fn passes(&self, layout: Option<ArrayLayout>) -> u64 {
        let rows = self.shape().map_or(u64::MAX, |(_, rows)| rows);
        let start = self.addresses.start;
        let each = |tally: &Tally, is_merged: bool| {
            let Some(layout) = layout else { return tally.worst.counts.cost() };
            let bytes = u64::from(tally.worst.bytes);
            let stays_merged = matches!(layout, ArrayLayout::Padded { padding, .. } if padding % bytes == 0);
            let piece = if is_merged && !stays_merged { WORD } else { bytes };
            let pieces = (0..bytes / piece).map(|index| {
                let offset = |address: u64| address.clamp(start, self.addresses.end) - start + index * piece;
                let addresses = tally.worst.addresses.map(|address| start + layout.offset(offset(address), rows));
                wavefronts(&WarpRequest::new(Space::Shared, tally.op, tally.worst.lanes, &addresses, piece as u32)).0
            });
            pieces.map(u64::from).sum()
        };
        self.tallies.iter().map(|&(tally, is_merged)| tally.counts.requests * each(tally, is_merged)).sum()
    }

    /// The change to the source.
    pub fn describe(&self, layout: ArrayLayout) -> String {
        let name = self.name;
        let element = self.declared.map_or(1, |(_, element)| element);
        let times = |factor: u64| if factor == element { String::new() } else { format!(" * {}", factor / element) };
        let index = if self.declared.is_some() { "index" } else { "byte offset" };
        match (layout, self.shape()) {
            (ArrayLayout::Padded { padding, .. }, Some(_)) => format!("declare `{}`", self.grown_by(padding / element)),
            (ArrayLayout::Padded { row, padding }, None) => {
                let extra = layout.extra_bytes(self);
                let growth = match self.declared {
                    Some(_) => format!("declare `{}`", self.grown_by(extra / element)),
                    None => format!("give `{name}` {extra} bytes more"),
                };
                format!("{growth}, and turn each {index} `i` into `i + i / {}{}`", row / element, times(padding))
            }
            (ArrayLayout::Swizzled { together, span, unit, .. }, Some(_)) => {
                let number = if together == 1 { "r".to_owned() } else { format!("r / {together}") };
                format!(
                    "swizzle `{name}`, so that its last indices `[r][c]` are `[r][c ^ ({number} % {}{})]` everywhere",
                    span / unit,
                    times(unit)
                )
            }
            (ArrayLayout::Swizzled { row, span, unit, .. }, None) => format!(
                "swizzle `{name}`, turning each {index} `i` into `i ^ (i / {} % {}{})`",
                row / element,
                span / unit,
                times(unit)
            ),
        }
    }

    /// Its declarator, with more elements in the last dimension.
    fn grown_by(&self, elements: u64) -> String {
        let extents = self.declared.map_or(&[][..], |(declaration, _)| &declaration.extents);
        let spelt = extents.iter().enumerate().map(|(index, (text, value))| match index + 1 == extents.len() {
            true if *text == value.to_string() => format!("[{}]", value + elements),
            true => format!("[{text} + {elements}]"),
            false => format!("[{text}]"),
        });
        format!("{}{}", self.name, spelt.collect::<String>())
    }
}
