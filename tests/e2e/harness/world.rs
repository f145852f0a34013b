use std::{
    ffi::OsStr, fs, os::unix::fs::PermissionsExt, path::PathBuf, process::Command, sync::LazyLock,
};

use cloudup_sandbox::{Logged, Options, Sandbox};
use serde_json::Value;
use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::Run;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// Empty clouds, and a folder that is the working folder, the home and the state store's parent.
pub struct World {
    pub sandbox: Sandbox,
    folder: TempDir,
}

impl Default for World {
    fn default() -> Self {
        Self::new()
    }
}

impl World {
    pub fn new() -> Self {
        Self::with(Options::default())
    }

    /// With `CLOUDUP_TEST_REQUESTS` set, every request is appended to that file.
    pub fn with(mut options: Options) -> Self {
        let shared_log = std::env::var_os("CLOUDUP_TEST_REQUESTS").map(PathBuf::from);
        options.request_log = options.request_log.or(shared_log);
        let sandbox = Self::block_on(Sandbox::start(options)).unwrap();
        Self { sandbox, folder: TempDir::new().unwrap() }
    }

    pub fn block_on<T>(future: impl Future<Output = T>) -> T {
        RUNTIME.block_on(future)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// From now on `ssh` dials nothing, and answers as a willing control-plane machine does.
    pub fn stand_in_for_ssh(&self) {
        let script = "#!/bin/sh\ncat >>\"$HOME/ssh-input\"\n\
                      [ \"$4\" != snapshot ] || printf '2027-01-01T000000Z.db\\netcd'\n";
        fs::set_permissions(self.write("bin/ssh", script), fs::Permissions::from_mode(0o755))
            .unwrap();
    }

    /// A program with no credentials. Its proxy and its metadata server are the sandbox, which
    /// refuses to be either, so it cannot leave loopback.
    pub fn bare(&self, program: impl AsRef<OsStr>) -> Command {
        let url = self.sandbox.url();
        let host = url.trim_start_matches("http://");
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).env_clear();
        let path = format!("{}:{}", self.path("bin").display(), std::env::var("PATH").unwrap());
        command.env("PATH", path).env("HOME", self.folder.path());
        command.env("USER", "tester").env("NO_PROXY", "127.0.0.1,localhost");
        command.envs(["HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, url)));
        let metadata = ["GCE_METADATA_HOST", "GCE_METADATA_ROOT", "GCE_METADATA_IP"];
        command.envs(metadata.map(|name| (name, host)));
        command
    }

    /// A program that is pointed at this world's clouds and state store.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.bare(program);
        command.envs(self.sandbox.variables()).env("CLOUDUP_STATE_STORE", self.path("state"));
        command
    }

    /// cloudup, with arguments that are split at white space.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_cloudup"));
        command.args(arguments.split_whitespace());
        command
    }

    /// The same, with 256 MB of memory, and an end to a loop that has none.
    pub fn capped(&self, arguments: &str) -> Command {
        let mut command = self.program("sh");
        command.args([
            "-c",
            "ulimit -d 250000 && ulimit -t 60 && exec \"$@\"",
            "sh",
            env!("CARGO_BIN_EXE_cloudup"),
        ]);
        command.args(arguments.split_whitespace());
        command
    }

    pub fn run(&self, arguments: &str) -> Run {
        Run::of(&mut self.command(arguments))
    }

    /// Runs cloudup with no credentials and no state store.
    pub fn run_bare(&self, arguments: &str) -> Run {
        Run::of(self.bare(env!("CARGO_BIN_EXE_cloudup")).args(arguments.split_whitespace()))
    }

    /// Saves the manifests as `cluster.yaml`, and runs `update cluster` on them.
    pub fn update(&self, manifests: &str, flags: &str) -> Run {
        self.write("cluster.yaml", manifests);
        self.run(&format!("update cluster -f cluster.yaml {flags}"))
    }

    /// The JSON preview.
    #[track_caller]
    pub fn plan(&self, manifests: &str) -> Run {
        self.update(manifests, "-o json").ok()
    }

    /// Applies the manifests, requires that nothing is then left to do, and gives the JSON plan.
    #[track_caller]
    pub fn converge(&self, manifests: &str) -> Run {
        let applied = self.update(manifests, "--yes -o json").ok();
        self.update(manifests, "--detailed-exitcode").ok();
        applied
    }

    /// Deletes the cluster that was last given to [`World::update`].
    #[track_caller]
    pub fn delete(&self) -> Run {
        self.run("delete cluster -f cluster.yaml --yes").ok()
    }

    /// Every resource, by cloud.
    pub fn dump(&self) -> Value {
        self.sandbox.dump()
    }

    /// The requests that the clouds get while `action` runs.
    pub fn requests_during<T>(&self, action: impl FnOnce() -> T) -> Vec<Logged> {
        self.sandbox.forget_requests();
        action();
        self.sandbox.requests()
    }
}
