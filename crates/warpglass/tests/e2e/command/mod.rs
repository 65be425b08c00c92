//! Tests of the command's own behaviour. Most compile nothing, or only host code, which is quick.

mod usage;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    [usage::trials()].into_iter().flatten().collect()
}
