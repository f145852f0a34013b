//! The record of what clients asked.

use std::{
    collections::{BTreeMap, VecDeque},
    fs::File,
    io::Write,
    path::Path,
    sync::Mutex,
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Fault, Request, lock};

/// Older requests are forgotten, so that a server can run for days.
const KEPT: usize = 100_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Logged {
    /// When it arrived, in seconds since the epoch.
    pub at: f64,
    pub cloud: String,
    pub method: String,
    pub path: String,
    pub query: Vec<(String, String)>,
    /// All but `authorization`.
    pub headers: BTreeMap<String, String>,
    pub body: Value,
    /// False for reads, even those sent with POST.
    pub write: bool,
    /// 0 when nothing was answered.
    pub status: u16,
    pub fault: Option<Fault>,
}

impl Logged {
    pub(crate) fn unanswered(cloud: &str, request: &Request, write: bool) -> Self {
        let headers = request.headers.iter().filter(|(name, _)| name != "authorization");
        Self {
            at: 0.0,
            cloud: cloud.to_owned(),
            method: request.method.clone(),
            path: request.path.clone(),
            query: request.query.clone(),
            headers: headers.cloned().collect(),
            body: request.body.clone(),
            write,
            status: 0,
            fault: None,
        }
    }
}

pub(crate) struct Log {
    recent: Mutex<VecDeque<Logged>>,
    file: Option<File>,
}

impl Log {
    pub fn new(path: Option<&Path>) -> Result<Self> {
        let open = |path: &Path| {
            let file = File::options().create(true).append(true).open(path);
            file.with_context(|| format!("cannot open the request log {}", path.display()))
        };
        Ok(Self { recent: Mutex::default(), file: path.map(open).transpose()? })
    }

    pub fn record(&self, entry: Logged) {
        if let Err(error) = self.append(&entry) {
            tracing::warn!("cannot write the sandbox's request log: {error}");
        }
        let mut recent = lock(&self.recent);
        if recent.len() == KEPT {
            recent.pop_front();
        }
        recent.push_back(entry);
    }

    /// One write for each line, so that several sandboxes can share the file.
    fn append(&self, entry: &Logged) -> std::io::Result<()> {
        let Some(mut file) = self.file.as_ref() else { return Ok(()) };
        file.write_all((serde_json::to_string(entry)? + "\n").as_bytes())
    }

    pub fn entries(&self) -> Vec<Logged> {
        lock(&self.recent).iter().cloned().collect()
    }

    pub fn clear(&self) {
        lock(&self.recent).clear();
    }
}
