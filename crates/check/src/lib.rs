//! `warpglass check`: finds memory and synchronisation bugs by listening to a program.
//!
//! The [`Checker`] hears the host's side from `gpu`, and gives each launch an observer for its inside. Findings follow
//! from what CUDA promises, not from the order in which things happened to run, and a false alarm counts as worse than
//! a miss. This crate knows no C type and nothing of the engine's inside, and it prints nothing.

#![forbid(unsafe_code)]

mod allowance;
mod authors;
mod barrier;
mod element;
mod fragments;
mod host;
mod kernel;
mod non_finite;
mod objects;
mod pools;
mod prefetch;
mod race;
mod scene;
mod screen;
mod tally;
mod tensors;
mod unset;
mod wording;

pub use host::Checker;
