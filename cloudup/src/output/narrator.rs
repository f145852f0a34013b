//! Updates and rolls that follow one another, as in `reconcile cluster`.

use anyhow::Result;
use cloudup_engine::{Event, Plan, Report};
use cloudup_workflows::{Observer, reconcile, roll};

use super::{plan::PlanOutput, progress::Progress};

pub struct Narrator<'a> {
    cluster: &'a str,
    progress: Progress,
}

impl<'a> Narrator<'a> {
    pub fn new(cluster: &'a str) -> Self {
        Self { cluster, progress: Progress::default() }
    }
}

impl Observer for Narrator<'_> {
    fn applying(&mut self, plan: &Plan) {
        self.progress.applying(plan);
    }

    fn event(&mut self, event: Event<'_>) {
        self.progress.event(event);
    }
}

impl roll::Observer for Narrator<'_> {
    fn event(&self, pool: &str, event: roll::Event) {
        super::roll::Progress.event(pool, event);
    }
}

impl reconcile::Narrator for Narrator<'_> {
    fn planned(&mut self, plan: &Plan) -> Result<()> {
        // The roll that follows says which machines are stale.
        let plan = Plan { stale: Vec::new(), ..plan.clone() };
        if plan.changes.is_empty() {
            Ok(())
        } else {
            PlanOutput::default().print(self.cluster, &plan)
        }
    }

    fn applied(&mut self, plan: &Plan, report: &Report) -> Result<()> {
        let account = std::mem::take(&mut self.progress).end();
        report.require_complete(plan)?;
        account.into_iter().for_each(super::note);
        Ok(())
    }

    fn inspected(&mut self, inspection: &roll::Inspection) -> Result<()> {
        super::roll::preview(inspection, false)
    }
}
