//! The detectors' own terms, as those of [`report::Evidence`].

use report::{Action, Witness};

use crate::host::sync::TouchMode;
use crate::race::clash::Party;
use crate::race::origin::AccessEffect;
use crate::scene::Scene;

impl AccessEffect {
    pub fn action(self) -> Action {
        match self {
            AccessEffect::Read => Action::Read,
            AccessEffect::Write => Action::Write,
            AccessEffect::Update => Action::Atomic,
        }
    }
}

impl TouchMode {
    pub fn action(self) -> Action {
        match self {
            TouchMode::Read | TouchMode::Poll => Action::Read,
            TouchMode::Write | TouchMode::Signal => Action::Write,
            TouchMode::Update => Action::Atomic,
        }
    }
}

impl Party {
    pub fn witness(self, scene: &Scene<'_>) -> Option<Witness> {
        match self {
            Party::Thread(thread) => Some(scene.witness(thread)),
            Party::Block(block) => Some(scene.witness_in(block)),
            Party::SomeBlock => None,
        }
    }
}
