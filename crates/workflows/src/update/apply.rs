//! Carries out a plan, and keeps the state store in step with it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow};
use cloudup_engine::{Outcome, Report};
use cloudup_state::Writer;

use super::{Intent, Planned};
use crate::{Observer, Session, access, roll};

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
