use std::{
    fmt,
    io::Write,
    process::{Command, Output, Stdio},
};

use serde_json::Value;

/// A program that has ended.
pub struct Run {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        command.stdin(Stdio::null()).output().unwrap().into()
    }

    pub fn fed(command: &mut Command, input: &str) -> Self {
        let command = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        // The program may refuse the input without reading all of it.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        child.wait_with_output().unwrap().into()
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{self}");
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    /// Ended with status 1 and these words on standard error.
    #[track_caller]
    pub fn fails(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "expected {words:?} on standard error\n{self}");
        self.exits(1)
    }

    /// These words are on standard output or standard error.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        let said = self.stdout.contains(words) || self.stderr.contains(words);
        assert!(said, "expected {words:?}\n{self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}\n{self}"))
    }

    /// The changes of a plan printed with `-o json`, as sorted `action kind` pairs.
    #[track_caller]
    pub fn actions(&self) -> Vec<String> {
        let plan = self.json();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let changes = plan["changes"].as_array().unwrap().iter();
        let mut all: Vec<_> =
            changes.map(|it| text(&it["action"]) + " " + &text(&it["kind"])).collect();
        all.sort();
        all
    }
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            status: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "status {:?}\n--- stdout\n{}--- stderr\n{}",
            self.status, self.stdout, self.stderr
        )
    }
}
