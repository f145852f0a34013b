//! kops's five lifecycles, and how `--phase` and `--lifecycle-overrides` choose among them.

use std::{collections::BTreeMap, str::FromStr};

use anyhow::{Result, anyhow, bail};

use crate::{Refusal, erased::KindInfo};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifecycle {
    /// The only one that deletes.
    Sync,
    Ignore,
    WarnIfInsufficientAccess,
    ExistsAndValidates,
    ExistsAndWarnIfChanges,
}

impl FromStr for Lifecycle {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> Result<Self> {
        use Lifecycle::*;
        let all =
            [Sync, Ignore, WarnIfInsufficientAccess, ExistsAndValidates, ExistsAndWarnIfChanges];
        all.into_iter()
            .find(|lifecycle| format!("{lifecycle:?}").eq_ignore_ascii_case(name))
            .ok_or_else(|| anyhow!("unknown lifecycle {name:?}; use one of {all:?}"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Network,
    Security,
    Cluster,
}

impl FromStr for Phase {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_lowercase().as_str() {
            "network" => Ok(Self::Network),
            "security" | "iam" => Ok(Self::Security),
            "cluster" => Ok(Self::Cluster),
            _ => bail!("unknown phase {name:?}; use network, security or cluster"),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Lifecycles {
    pub phase: Option<Phase>,
    /// By any of a kind's names. These beat the phase.
    pub overrides: BTreeMap<String, Lifecycle>,
}

impl Lifecycles {
    /// Whether every kind is on `Sync`.
    pub fn is_default(&self) -> bool {
        self.phase.is_none() && self.overrides.is_empty()
    }

    pub(crate) fn of(&self, kind: &KindInfo) -> Lifecycle {
        if let Some(lifecycle) = kind.names().find_map(|name| self.overrides.get(name)) {
            return *lifecycle;
        }
        match self.phase {
            None => Lifecycle::Sync,
            Some(phase) if phase == kind.phase => Lifecycle::Sync,
            Some(phase) if phase < kind.phase => Lifecycle::Ignore,
            Some(Phase::Cluster) => Lifecycle::ExistsAndValidates,
            Some(_) => Lifecycle::ExistsAndWarnIfChanges,
        }
    }

    /// A misspelt kind would leave the real one on `Sync`, so it is an error.
    pub(crate) fn check(&self, kinds: &[KindInfo]) -> Result<(), Refusal> {
        let is_known = |name: &str| kinds.iter().flat_map(KindInfo::names).any(|n| n == name);
        let Some(unknown) = self.overrides.keys().find(|name| !is_known(name)) else {
            return Ok(());
        };
        let known: Vec<&str> = kinds.iter().map(|kind| kind.name).collect();
        Err(Refusal::new(
            format!("--lifecycle-overrides names {unknown:?}, which is no kind in this cluster"),
            format!("use one of {}", known.join(", ")),
        ))
    }
}
