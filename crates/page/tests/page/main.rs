//! The page in a real browser, and the SARIF log. One binary, so that it is linked once.

mod browser;
mod chromium;
mod runs;
mod sarif;
