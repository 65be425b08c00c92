//! Warp primitives whose lanes are all there. The common ones are translated, for when all 32 are active
//! and no observer has to hear of them.

use engine::WARP;
use engine::native::{NativeHost, SegmentId, stop};
use ir::{Collective, Instruction, Op, Shuffle};

use super::Translator;
use super::memory::Scattered;
use super::operand::JitOperand;
use super::text::{Ty, Val};

impl Translator<'_> {
    pub fn is_collective(&self) -> bool {
        self.contents.control().is_some_and(|control| matches!(control.op, Op::Collective(_)))
    }

    pub fn collective(&mut self, next: SegmentId) {
        let instruction = self.contents.control().expect("it is a collective");
        let [whole, other] = [(); 2].map(|()| self.text.fresh_label());
        let is_whole = self.is_whole();
        self.text.weighted_branch(&is_whole, &whole, &other, true);
        self.text.label(&whole);
        match self.among_all_lanes(instruction) {
            Some(values) => {
                instruction.results.iter().zip(&values).for_each(|(&result, value)| self.send_home(result, value));
                self.go_to(next);
            }
            None => self.text.jump(&other),
        }

        self.text.label(&other);
        self.put_in_slots(&instruction.operands);
        let must_wait = self.help(std::mem::offset_of!(NativeHost, collective));
        let usual = self.text.begin_rare(&must_wait, true);
        self.leave(stop::EXIT);
        self.text.label(&usual);
        self.go_to(next);
    }

    fn among_all_lanes(&mut self, Instruction { op, operands, .. }: &Instruction) -> Option<Vec<JitOperand>> {
        let constant = |position: usize| self.facts.constants[operands[position]].map(|bits| bits as u32);
        Some(match *op {
            _ if self.is_announced() => return None,
            Op::Collective(Collective::Sync) => Vec::new(),
            Op::Collective(Collective::Ballot) => {
                let members = self.read(operands[0]);
                let votes = self.read(operands[1]).bits(self.text);
                vec![JitOperand::uniform(self.text.binary("and", members.as_uniform()?, &votes))]
            }
            Op::Collective(Collective::Shuffle(mode)) => {
                let pick = constant(2);
                let clamp = constant(3)?;
                let value = self.read_lanes(operands[1]);
                let Some(pick) = pick else {
                    let picks = self.read(operands[2]);
                    return Some(self.shuffle_by(mode, &value, &picks, clamp));
                };
                let source = |lane| mode.source(lane, pick, clamp);
                let in_range = (0..WARP).filter(|&lane| source(lane).is_some()).fold(0, |bits, lane| bits | 1 << lane);
                let moved = self.text.shuffle(&value, &value, WARP, |lane| source(lane).unwrap_or(lane));
                vec![JitOperand::Lanes(moved), JitOperand::Bits(Val::constant(Ty::I32, in_range))]
            }
            _ => return None,
        })
    }

    /// As [`Shuffle::source`] defines it.
    fn shuffle_by(&mut self, mode: Shuffle, value: &Val, picks: &JitOperand, clamp: u32) -> Vec<JitOperand> {
        let text = &mut *self.text;
        if let (Shuffle::Index, 31, Some(pick)) = (mode, clamp, picks.as_uniform()) {
            let lane = text.with_constant("and", pick, 31);
            return [text.extract(value, lane.name), Val::constant(Ty::I1, 1)].map(JitOperand::uniform).into();
        }
        let segment = u64::from(clamp >> 8 & 31);
        let picks = picks.lanes(text);
        let of_lanes = |number: &dyn Fn(u64) -> u64| Val::constants(value.ty, |lane| number(lane as u64));
        let own = of_lanes(&|lane| lane);
        let pick = text.with_constant("and", &picks, 31);
        let source = match mode {
            Shuffle::Up => text.binary("sub", &own, &pick),
            Shuffle::Down => text.binary("add", &own, &pick),
            Shuffle::Butterfly => text.binary("xor", &own, &pick),
            Shuffle::Index => {
                let within = text.with_constant("and", &pick, !segment);
                text.binary("or", &within, &of_lanes(&|lane| lane & segment))
            }
        };
        let limit = of_lanes(&|lane| lane & segment | u64::from(clamp) & 31 & !segment);
        let in_range = text.compare(if mode == Shuffle::Up { "sge" } else { "sle" }, &source, &limit);
        let source = text.select(&in_range, &source, &own);
        let lanes = Scattered { data: text.spill(value).start, offsets: source, are_signed: false, scale: 4 };
        vec![JitOperand::Lanes(lanes.gather_words(text, 0)), JitOperand::of_lanes(text, in_range)]
    }
}
