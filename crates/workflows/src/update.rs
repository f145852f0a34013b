//! `update cluster`: find, build, plan, and apply.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context as _, Result, anyhow};
use cloudup_api::{Config, Document, Group, Role};
use cloudup_engine::{Action, Change, Graph, Key, Lifecycles, Outcome, Plan, PlanOptions, Report};
use cloudup_models::{
    Context, Ledger,
    pools::{self, Machine, Move, guards},
};
use cloudup_state::{State, Writer};
use itertools::Itertools;

use crate::{
    Observer, Session, Survey, access,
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

impl Planned {
    /// The plan must have been made from the state that `writer` read under its lock.
    pub async fn apply(
        &self,
        session: &Session,
        writer: &Writer,
        observer: &mut dyn Observer,
    ) -> Result<Report> {
        let Self { intent, plan, .. } = self;
        self.save_intent(writer).await?;

        observer.applying(plan);
        let mut report = self.run(session, writer, observer).await?;
        if let Some(shrinking) = &self.shrinking
            && let Err(error) = shrinking.finish(self, &report).await
        {
            tracing::warn!("{error:#}");
        }
        session.stop.run_until_cancelled(self.fail_refused(&mut report)).await;
        if report.is_complete() {
            roll::settle(self, writer).await?;
            self.forget_pruned_groups(writer).await?;
            if intent.options.only_groups.is_none() {
                writer.mark_applied().await?;
            }
        }
        Ok(report)
    }

    /// Fails the steps whose machines a cloud has refused by now. It waits for none, and looks last
    /// so that the cloud has had the longest to try.
    async fn fail_refused(&self, report: &mut Report) {
        let Self { survey, graph, plan, .. } = self;
        let steps = plan.steps.iter().zip(&mut report.0);
        let done = steps.filter(|(_, outcome)| matches!(outcome, Outcome::Done));
        let mut done: BTreeMap<_, _> = done.map(|(step, outcome)| (&step.key, outcome)).collect();
        let written = done.keys().copied().collect();
        for provider in &survey.providers {
            let refused = provider.refused(&survey.snapshot, graph, &written).await;
            let refused = refused.inspect_err(|error| {
                tracing::warn!("cannot tell whether the new machines are appearing: {error:#}");
            });
            for (key, why) in refused.unwrap_or_default() {
                if let Some(outcome) = done.remove(&key) {
                    *outcome = Outcome::Failed(anyhow!(why));
                }
            }
        }
    }

    /// Comes before any change to a cloud.
    pub(crate) async fn save_intent(&self, writer: &Writer) -> Result<()> {
        let Self { intent, survey, graph, plan, .. } = self;
        let mut ledger = intent.ledger.clone();
        survey.providers.iter().for_each(|provider| ledger.record_login(provider.as_ref()));
        ledger.label_keys.clone_from(&plan.label_keys);
        ledger.shared = graph.shared().map(ToString::to_string).collect();
        roll::hand_over(self, &mut ledger);
        writer.save_ledger(&ledger).await?;
        writer.save_manifests(intent.manifests.to_store(|_| true), writer.purpose()).await?;
        Ok(())
    }

    /// Runs the plan's steps, and saves no manifests. The ledger must have been saved.
    pub(crate) async fn run(
        &self,
        session: &Session,
        writer: &Writer,
        observer: &mut dyn Observer,
    ) -> Result<Report> {
        let Self { survey, graph, plan, .. } = self;
        let keyring = access::keyring_or_new(writer).await?;
        let options = session.apply_options(writer, survey.link.as_ref());
        let on_event = |event: cloudup_engine::Event<'_>| observer.event(event);
        let applying = cloudup_engine::apply(plan, graph, &survey.snapshot, options, on_event);
        Ok(access::with_keys(writer, survey, keyring, applying).await)
    }

    /// A group's stored manifest goes last, once all of its resources have.
    async fn forget_pruned_groups(&self, writer: &Writer) -> Result<()> {
        let Intent { manifests, options, .. } = &self.intent;
        let saw_everything = options.only_groups.is_none() && options.lifecycles.is_default();
        if options.prune && saw_everything {
            let held: BTreeSet<&str> =
                self.plan.held().filter_map(|it| it.group.as_deref()).collect();
            let remaining = manifests.to_store(|group| held.contains(group));
            writer.save_manifests(remaining, &format!("{} --prune", writer.purpose())).await?;
        }
        Ok(())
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
