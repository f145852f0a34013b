//! `update cluster`: find, build and plan.

mod apply;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context as _, Result};
use cloudup_api::{Config, Document, Group, Role};
use cloudup_engine::{Action, Change, Graph, Key, Lifecycles, Plan, PlanOptions};
use cloudup_models::{
    Context, Ledger,
    pools::{self, Machine, Move, guards},
};
use cloudup_state::State;
use itertools::Itertools;

use crate::{
    Session, Survey,
    manifests::Manifests,
    roll::{self, Shrinking},
};

const ID_LENGTH: usize = 12;

#[derive(Clone, Default)]
pub struct Request {
    pub cluster: String,
    /// From `-f`. With none, the stored manifests are applied.
    pub documents: Vec<Document>,
    /// The documents are the whole cluster even if they have no group or no key.
    pub is_whole: bool,
    pub lifecycles: Lifecycles,
    /// With either filter, the resources of all other groups are left alone.
    pub groups: Vec<String>,
    pub roles: Vec<Role>,
    pub prune: bool,
    /// How long the pods of a machine that goes may take to move. Unset: as in a roll.
    pub drain_timeout: Option<Duration>,
}

impl Request {
    /// Applies the stored manifests to the whole cluster.
    pub fn stored(cluster: &str) -> Self {
        Self { cluster: cluster.to_owned(), ..Self::default() }
    }
}

/// Valid manifests and their ledger. Getting this far sends no request to a cloud.
pub struct Intent {
    pub manifests: Manifests,
    pub config: Config,
    pub ledger: Ledger,
    pub(crate) options: PlanOptions,
    pub(crate) drain_timeout: Option<Duration>,
}

pub struct Planned {
    pub intent: Intent,
    pub survey: Survey,
    pub graph: Graph,
    pub plan: Plan,
    pub(crate) shrinking: Option<Arc<Shrinking>>,
}

impl Intent {
    pub fn new(session: &Session, request: &Request, state: &State) -> Result<Self> {
        let mut manifests = Manifests::merge(&request.documents, request.is_whole, state)?;
        if !manifests.has_cluster() {
            return Err(session.not_found(&request.cluster));
        }
        let config = cloudup_api::resolve(&manifests.wanted)?;
        manifests.forget_misfits();
        let mut ledger = state.ledger()?.unwrap_or_else(new_ledger);
        cloudup_models::record_intent(&config, &mut ledger)?;
        let options = PlanOptions {
            lifecycles: request.lifecycles.clone(),
            groups: config.groups.iter().map(|group| group.name.clone()).collect(),
            only_groups: selected_groups(&config, &request.groups, &request.roles)?,
            label_keys: ledger.label_keys.clone(),
            prune: request.prune,
            teardown: false,
        };
        Ok(Self { manifests, config, ledger, options, drain_timeout: request.drain_timeout })
    }

    /// Whether these very manifests are stored, and an apply of them has finished.
    pub fn is_applied(&self, state: &State) -> bool {
        let manifests = self.manifests.to_store(|_| true).into_iter().sorted().collect_vec();
        state.revision.as_ref().is_some_and(|it| it.applied.is_some() && it.manifests == manifests)
    }

    /// An apply must not go ahead with less than the manifests ask for, unless told to.
    pub fn require_supported(&self) -> Result<()> {
        crate::check::require_supported(&self.config)
    }

    /// Writes nothing.
    pub async fn plan(mut self, session: &Session) -> Result<Planned> {
        let survey = self.survey(session).await?;
        let held_back = roll::prepare(&mut self, &survey)?;
        let (graph, plan) = self.build(session, &survey, None)?;
        let mut planned = Planned { intent: self, survey, graph, plan, shrinking: None };
        let has_vanished = roll::find_vanished(session, &mut planned).await?;
        if Shrinking::prepare(session, &mut planned).await? || has_vanished {
            let Planned { intent, survey, graph, .. } = &planned;
            planned.plan = cloudup_engine::plan(graph, &survey.snapshot, &intent.options)?;
        }
        planned.plan.stale = roll::stale_machines(&planned);
        planned.plan.warnings.extend(held_back);
        planned.plan.warnings.extend(planned.intent.manifests.warnings());
        planned.plan.warnings.extend(planned.survey.refusals(&planned.intent.config).await);
        Ok(planned)
    }

    pub(crate) async fn survey(&self, session: &Session) -> Result<Survey> {
        let Self { config, ledger, options, .. } = self;
        let survey =
            Survey::take(session, &config.name, Some(config), ledger, &options.lifecycles).await?;
        crate::inventory::refuse_namesakes(&survey.snapshot, &config.name)?;
        Ok(survey)
    }

    pub(crate) fn build(
        &self,
        session: &Session,
        survey: &Survey,
        roll: Option<&Move>,
    ) -> Result<(Graph, Plan)> {
        // Only a plan says which machines are held, and the builders must keep those connected.
        let (graph, plan) = self.build_around(&[], session, survey, roll)?;
        let deleted = plan.changes.iter().filter(|it| it.action == Action::Delete);
        let deleted: BTreeSet<Key> = deleted.map(Change::key).collect();
        let mut held = survey.machines();
        held.retain(|it| !graph.contains(&it.resource) && !deleted.contains(&it.resource));
        if held.is_empty() {
            return Ok((graph, plan));
        }
        guards::keep_clouds(&self.config, &self.ledger.rolls, &held)?;
        self.build_around(&held, session, survey, roll)
    }

    fn build_around(
        &self,
        held: &[Machine],
        session: &Session,
        survey: &Survey,
        roll: Option<&Move>,
    ) -> Result<(Graph, Plan)> {
        let context =
            Context::new(&self.config, &self.ledger, &survey.snapshot, session.cloud_only);
        let mut graph = cloudup_models::build(&Context { roll, held, ..context })?;
        for (key, group) in self.left_behind(survey) {
            graph.retire(&key, format!("group {group} has moved to another mode, zone or cloud"));
        }
        let plan = cloudup_engine::plan(&graph, &survey.snapshot, &self.options)?;
        Ok((graph, plan))
    }

    pub(crate) fn left_behind(&self, survey: &Survey) -> BTreeMap<Key, &str> {
        pools::left_behind(&self.config, &survey.machines(), &survey.fleets())
    }

    pub(crate) fn selects(&self, group: &Group) -> bool {
        self.options.only_groups.as_ref().is_none_or(|only| only.contains(&group.name))
    }
}

/// The groups that `--instance-group` and `--instance-group-roles` leave, if either is given.
pub fn selected_groups(
    config: &Config,
    names: &[String],
    roles: &[Role],
) -> Result<Option<BTreeSet<String>>> {
    for name in names {
        config.group(name).with_context(|| {
            let known = config.groups.iter().map(|group| &group.name).take(20).format(", ");
            format!("there is no instance group {name}\nhelp: the cluster has {known}")
        })?;
    }
    let names = BTreeSet::from_iter(names);
    let selected = config.groups.iter().filter(|group| {
        (names.is_empty() || names.contains(&group.name))
            && (roles.is_empty() || roles.contains(&group.role))
    });
    let is_filtered = !names.is_empty() || !roles.is_empty();
    Ok(is_filtered.then(|| selected.map(|group| group.name.clone()).collect()))
}

pub(crate) fn new_ledger() -> Ledger {
    // The first twelve digits of a version 4 UUID are all random.
    let id = uuid::Uuid::new_v4().simple().to_string().chars().take(ID_LENGTH).collect();
    Ledger { id, ..Ledger::default() }
}
