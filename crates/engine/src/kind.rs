//! What a resource kind tells the engine.

use anyhow::{Result, bail};
use async_trait::async_trait;
use serde::Serialize;

use crate::{Key, Lookup, Phase, Step, Usage};

/// What it takes to change a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Update,
    /// Delete the resource and make it again, with everything that uses it. Refused if any of
    /// those holds machines or data.
    Replace,
    /// Only a new machine gets the value. The plan reports the machine as stale.
    Roll,
    /// Used at creation; a later difference is no change.
    AtCreation,
    /// Planning fails with this way forward.
    Refuse(&'static str),
}

/// One field of a task, ready to be diffed.
pub struct Field {
    pub(crate) name: &'static str,
    pub(crate) rule: Rule,
    pub(crate) value: serde_json::Value,
}

impl Field {
    pub fn new(name: &'static str, rule: Rule, value: &impl Serialize) -> Self {
        Self { name, rule, value: serde_json::json!(value) }
    }
}

/// Implemented by [`fields!`](crate::fields).
pub trait Fields {
    fn fields(&self) -> Vec<Field>;
}

/// Gives each field of a task its [`Rule`]. Leaving one out does not compile.
///
/// `fields!(Firewall { network: Replace, sources: Update, direction: Refuse("add a new rule") });`
///
/// A last entry `..common` takes in the fields of a struct that several kinds share.
#[macro_export]
macro_rules! fields {
    ($task:ident { $($field:ident: $rule:expr),* $(, ..$shared:ident)? $(,)? }) => {
        impl $crate::Fields for $task {
            fn fields(&self) -> Vec<$crate::Field> {
                #[allow(unused_imports)]
                use $crate::Rule::*;
                let Self { $($field,)* $($shared)? } = self;
                let own = [$($crate::Field::new(stringify!($field), $rule, $field)),*];
                own.into_iter()$(.chain($crate::Fields::fields($shared)))?.collect()
            }
        }
    };
}

/// What is lost when a resource is deleted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Holds {
    #[default]
    Nothing,
    /// Deleted when its group shrinks, but never replaced by an update.
    Machines,
    /// The cluster's own data: it goes with the cluster, or with `--prune`.
    ClusterData,
    /// Users' data: it goes only with `--prune`.
    UserData,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Owner {
    /// It carries exact evidence that this cluster made it.
    Ours,
    /// Never changed or deleted. The text says who seems to own it, as in "the kops cluster x".
    Foreign(String),
}

/// A resource that exists.
pub struct Found<T: Kind> {
    pub name: String,
    /// The task that would make it as it is now.
    pub spec: T,
    pub live: T::Live,
    pub owner: Owner,
    /// The instance group that it serves.
    pub group: Option<String>,
    /// Starts as [`Kind::HOLDS`].
    pub holds: Holds,
    /// Resources that cannot be deleted before this one, beyond those in its fields.
    pub uses: Vec<Key>,
    /// Shown with its deletion, where the evidence of ownership is not cloudup's own mark.
    pub evidence: Option<String>,
    /// Why the cloud would refuse to delete it, and the way forward. It is then always held.
    pub protection: Option<String>,
}

impl<T: Kind> Found<T> {
    pub fn new(name: impl Into<String>, spec: T, live: T::Live, owner: Owner) -> Self {
        let name = name.into();
        let holds = T::HOLDS;
        Self {
            name,
            spec,
            live,
            owner,
            group: None,
            holds,
            uses: Vec::new(),
            evidence: None,
            protection: None,
        }
    }

    #[must_use]
    pub fn in_group(self, group: Option<String>) -> Self {
        Self { group, ..self }
    }

    pub fn is_ours(&self) -> bool {
        self.owner == Owner::Ours
    }
}

/// A kind of resource. The struct is the task: what is wanted, without its name.
///
/// Dry runs, lifecycles and ordering belong to the engine, and retries to the cloud's client.
#[async_trait]
pub trait Kind: Fields + Sized + Send + Sync + 'static {
    /// As in `gce.Network`. `--lifecycle-overrides` takes this, or the part after the dot.
    const KIND: &'static str;
    /// Other names for `--lifecycle-overrides`, where kops's differs.
    const ALIASES: &'static [&'static str] = &[];
    const PHASE: Phase = Phase::Cluster;
    const HOLDS: Holds = Holds::Nothing;
    /// Rough seconds to create and to delete, so that the longest chain starts first.
    const SECONDS: (u32, u32) = (5, 5);

    /// The client, scope and ownership mark. Kinds that read the same list share it through this.
    type Cloud: Send + Sync + 'static;
    /// What the cloud assigned: ids, addresses, fingerprints.
    type Live: Clone + Send + Sync + 'static;

    /// Everything that is ours, and anything foreign that has a name we could want or use.
    /// Names are unique within the kind, so they include a zone or parent where needed.
    async fn list(cloud: &Self::Cloud) -> Result<Vec<Found<Self>>>;

    async fn create(&self, step: &Step<'_, Self>) -> Result<Self::Live>;

    async fn update(&self, _found: &Found<Self>, _step: &Step<'_, Self>) -> Result<Self::Live> {
        bail!("{} cannot be updated in place", Self::KIND)
    }

    async fn delete(found: &Found<Self>, step: &Step<'_, Self>) -> Result<()>;

    /// The value behind [`crate::Ref::output`].
    fn output(_live: &Self::Live, _output: &str) -> Option<String> {
        None
    }

    /// Overrides a changed field's rule when it depends on the values, as for a disk that can
    /// only grow.
    fn rule(&self, _found: &Self, _field: &str) -> Option<Rule> {
        None
    }

    /// A few words for the preview's line about a new or deleted resource, without its name or
    /// zone so that like lines fold: "e2-medium, 128 GB", "3 machines", "tcp 22 from 10.0.0.0/8".
    fn headline(&self) -> String {
        String::new()
    }

    /// Steps with the same lock key run one at a time.
    fn lock_key(&self) -> Option<String> {
        None
    }

    fn usage(&self, _lookup: &Lookup<'_>) -> Usage {
        Usage::default()
    }
}
