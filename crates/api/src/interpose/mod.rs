//! Functions of the C library: those that protected pages would break, in versions that cope.
//!
//! A program finds these before the C library's own, since it links or preloads us. Unless `check` or `profile` is
//! watching, each only calls the function that it hides. They may all unwind, for that is how threads are cancelled.

mod io;
mod signals;
