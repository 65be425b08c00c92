//! The places that may hold a variable's value at one instruction, and the choice between them for one thread.

use crate::{Error, InspectedThread};

#[derive(Debug, Clone)]
pub struct Holders {
    pub name: String,
    /// In the order of the code.
    pub candidates: Vec<HolderCandidate>,
    /// The registers that the variable's assignments write, anywhere in the function.
    pub assigned: Vec<String>,
    /// Whether it has a value even if no candidate does, as a parameter that was never loaded has.
    pub may_be_lost: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HolderCandidate {
    pub holder: ValueHolder,
    /// A register that is written whenever this becomes the holder. A sole candidate needs none.
    pub clock: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ValueHolder {
    Register(String),
    Constant(u64),
    Unassigned,
    OptimisedAway,
}

impl ValueHolder {
    pub fn register(&self) -> Option<&str> {
        if let ValueHolder::Register(register) = self { Some(register) } else { None }
    }

    /// None if it has not been written.
    pub fn bits(&self, thread: &dyn InspectedThread) -> Option<u64> {
        match self {
            ValueHolder::Register(register) => thread.register(register),
            ValueHolder::Constant(bits) => Some(*bits),
            ValueHolder::Unassigned | ValueHolder::OptimisedAway => None,
        }
    }
}

impl Holders {
    pub fn only(name: &str, holder: ValueHolder) -> Holders {
        let assigned = holder.register().map(str::to_owned).into_iter().collect();
        Holders {
            name: name.to_owned(),
            candidates: vec![HolderCandidate { holder, clock: None }],
            assigned,
            may_be_lost: false,
        }
    }

    /// Those that [`Holders::current`] and [`ValueHolder::bits`] may ask for.
    pub fn registers(&self) -> impl Iterator<Item = &str> {
        self.candidates.iter().flat_map(|it| it.holder.register().into_iter().chain(it.clock.as_deref()))
    }

    pub fn current(&self, thread: &dyn InspectedThread) -> Result<&ValueHolder, Error> {
        let holder = match &self.candidates[..] {
            [only] => Some(&only.holder),
            _ => self.latest(thread),
        };
        let is_lost = |it: &ValueHolder| {
            matches!(it, ValueHolder::OptimisedAway) || self.may_be_lost && it.bits(thread).is_none()
        };
        holder.filter(|it| !is_lost(it)).ok_or_else(|| Error::optimised_away(&self.name))
    }

    /// None if the thread cannot tell.
    fn latest(&self, thread: &dyn InspectedThread) -> Option<&ValueHolder> {
        let mut latest = &ValueHolder::Unassigned;
        let mut latest_time = 0;
        for candidate in &self.candidates {
            let clock = candidate.clock.as_deref()?;
            match thread.written_at(clock) {
                Some(time) if time >= latest_time => {
                    latest = &candidate.holder;
                    latest_time = time;
                }
                None if thread.register(clock).is_some() => return None,
                _ => {}
            }
        }
        Some(latest)
    }
}
