//! Times the release binary against a sandbox in another process, and prints each figure beside
//! its bound: `cargo bench -- [WORD...]`. Words pick the jobs whose names contain them.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../../tests/e2e/harness/mod.rs"]
pub mod harness;

mod clouds;
mod critical_path;
mod fleet;
mod local;
mod measure;
mod stores;
mod validation;
mod wide;

fn main() {
    let jobs: &[(&str, fn())] = &[
        ("start", local::start),
        ("engine", local::engine),
        ("previews", clouds::previews),
        ("terraform", clouds::against_terraform),
        ("thousand", clouds::thousand_groups),
        ("applies", clouds::applies),
        ("linode", clouds::linode),
        ("azure", clouds::azure),
        ("quota", clouds::quota),
        ("operator", fleet::operator),
        ("validate", validation::clusters),
        ("stores", stores::bucket),
        ("wide", wide::commands),
    ];
    let words: Vec<String> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    println!("| Job | Measured | Bound | |\n|---|---|---|---|");
    for (name, job) in jobs {
        if words.is_empty() || words.iter().any(|word| name.contains(word)) {
            job();
        }
    }
}
