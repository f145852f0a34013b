//! What every end-to-end test starts from.

mod kubernetes;
mod operator;
mod run;
pub mod scripted;
mod server;
mod terraform;
mod world;

use std::path::{Path, PathBuf};

pub use kubernetes::Kubernetes;
pub use operator::Fleet;
pub use run::Run;
pub use server::{Server, free_port, minio_variables};
pub use terraform::terraform;
pub use world::World;

/// A path in the project.
pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

pub fn example(name: &str) -> String {
    std::fs::read_to_string(project("examples").join(name)).unwrap()
}

/// A path in the reference data beside the project. Without it, says that the test is skipped.
pub fn shared(path: &str) -> Option<PathBuf> {
    use std::io::Write;
    let found = project("../shared").join(path);
    if !found.exists() {
        // `eprintln!` would be hidden, because the test passes.
        let _ = writeln!(std::io::stderr(), "skipped: ../shared/{path} is missing");
    }
    found.exists().then_some(found)
}

/// Where `tests/tools/install` puts its programs.
pub fn tools() -> PathBuf {
    std::env::var_os("CLOUDUP_TOOLS").map_or_else(|| project("target/tools"), PathBuf::from)
}

pub fn tool(name: &str) -> PathBuf {
    let program = tools().join("bin").join(name);
    assert!(program.exists(), "{} is missing: run tests/tools/install", program.display());
    program
}

/// `text` with the first `from` changed, which must be there.
#[track_caller]
pub fn edited(text: &str, from: &str, to: &str) -> String {
    assert!(text.contains(from), "{from:?} is not in:\n{text}");
    text.replacen(from, to, 1)
}
