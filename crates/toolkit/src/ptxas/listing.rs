//! Reads what `nvdisasm --print-code --print-line-info-ptx` prints, as functions of basic blocks.

use std::collections::BTreeSet;

#[derive(Clone, Copy, Debug)]
pub(super) struct SassInstruction<'a> {
    /// Of the PTX that it was made from. Zero in the assembler's own routines.
    pub line: u32,
    pub is_predicated: bool,
    /// With its suffixes, as in `LDL.LU.64`.
    pub opcode: &'a str,
    /// And any remark after them.
    pub operands: &'a str,
}

impl<'a> SassInstruction<'a> {
    /// From what follows the offset.
    fn parse(text: &'a str, line: u32) -> SassInstruction<'a> {
        let text = text.trim_matches([' ', '\t', ';']);
        let is_predicated = text.starts_with('@');
        let text = if is_predicated { text.split_once(' ').map_or("", |(_, rest)| rest.trim_start()) } else { text };
        let (opcode, operands) = text.split_once(' ').unwrap_or((text, ""));
        SassInstruction { line, is_predicated, opcode, operands }
    }

    /// The opcode without its suffixes.
    pub fn name(&self) -> &'a str {
        self.opcode.split('.').next().unwrap_or_default()
    }

    /// `BRA.DIV` leads to code for a warp that has split where it should not, and is as good as never taken.
    pub fn ends_block(&self) -> bool {
        matches!(self.name(), "BRA" | "BRX" | "EXIT" | "RET") && self.opcode != "BRA.DIV"
    }

    fn targets(&self) -> impl Iterator<Item = &'a str> {
        let words = self.operands.split(|c: char| !c.is_ascii_alphanumeric() && !"._$".contains(c));
        words.filter(|word| word.starts_with(".L"))
    }

    /// A branch may also have its condition as an operand.
    fn may_fall_through(&self) -> bool {
        !self.ends_block() || self.is_predicated || self.name() == "BRA" && self.operands.contains(',')
    }
}

#[derive(Debug, Default)]
pub(super) struct SassBlock<'a> {
    labels: Vec<&'a str>,
    pub instructions: Vec<SassInstruction<'a>>,
    /// The loops around it.
    pub depth: u32,
}

/// The reachable blocks of each function, the entry first.
pub(super) fn functions(listing: &str) -> Vec<Vec<SassBlock<'_>>> {
    let mut functions: Vec<Vec<SassBlock>> = Vec::new();
    let mut line = 0;
    for text in listing.lines().map(str::trim) {
        if text.starts_with(".type") && text.ends_with("@function") {
            functions.push(vec![SassBlock::default()]);
            line = 0;
        }
        let Some(blocks) = functions.last_mut() else { continue };
        let last = blocks.len() - 1;
        if let Some((_, number)) = text.strip_prefix("//##").and_then(|remark| remark.rsplit_once("line ")) {
            line = number.parse().unwrap_or(0);
        } else if let Some(label) = text.strip_suffix(':') {
            match blocks[last].instructions.is_empty() {
                true => blocks[last].labels.push(label),
                false => blocks.push(SassBlock { labels: vec![label], ..SassBlock::default() }),
            }
        } else if let Some((_, rest)) = text.strip_prefix("/*").and_then(|rest| rest.split_once("*/")) {
            let instruction = SassInstruction::parse(rest, line);
            blocks[last].instructions.push(instruction);
            blocks.extend(instruction.ends_block().then(SassBlock::default));
        }
    }
    functions.into_iter().map(with_depths).collect()
}

fn successors(blocks: &[SassBlock], index: usize) -> Vec<usize> {
    let last = blocks[index].instructions.last();
    let labels = last.filter(|last| last.ends_block()).into_iter().flat_map(SassInstruction::targets);
    let targets = labels.filter_map(|label| blocks.iter().position(|block| block.labels.contains(&label)));
    let falls_through = last.is_none_or(SassInstruction::may_fall_through) && index + 1 < blocks.len();
    targets.chain(falls_through.then_some(index + 1)).collect()
}

/// What can be reached from `start` along `edges`, without going through `barred`.
fn reach(edges: &[Vec<usize>], start: usize, barred: Option<usize>) -> BTreeSet<usize> {
    let mut reached = BTreeSet::new();
    let mut pending = vec![start];
    while let Some(block) = pending.pop() {
        if Some(block) != barred && reached.insert(block) {
            pending.extend(&edges[block]);
        }
    }
    reached
}

fn with_depths(mut blocks: Vec<SassBlock>) -> Vec<SassBlock> {
    let forwards: Vec<_> = (0..blocks.len()).map(|index| successors(&blocks, index)).collect();
    let reachable = reach(&forwards, 0, None);
    let mut backwards = vec![Vec::new(); blocks.len()];
    for &source in &reachable {
        forwards[source].iter().for_each(|&target| backwards[target].push(source));
    }
    for head in 0..blocks.len() {
        // A jump back closes a loop only if every way to it leads through its target.
        let jumps = backwards[head].iter().filter(|&&source| source >= head);
        let bodies = jumps.map(|&source| reach(&backwards, source, Some(head))).filter(|body| !body.contains(&0));
        let members: BTreeSet<_> = bodies.flat_map(|body| body.into_iter().chain([head])).collect();
        members.into_iter().for_each(|member| blocks[member].depth += 1);
    }
    blocks.into_iter().enumerate().filter(|(index, _)| reachable.contains(index)).map(|(_, block)| block).collect()
}
