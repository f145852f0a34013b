//! How an apply ended.

use anyhow::{Result, bail};

use crate::Plan;

const MOST_NAMED: usize = 20;

#[derive(Debug)]
pub enum Outcome {
    Done,
    Failed(anyhow::Error),
    /// Started, then abandoned: the cloud may still finish it.
    Abandoned,
    /// Never started, because a prerequisite failed or the run was stopped.
    Skipped,
}

/// The outcome of each of [`Plan::steps`].
#[derive(Debug, Default)]
pub struct Report(pub Vec<Outcome>);

impl Report {
    pub fn is_complete(&self) -> bool {
        self.0.iter().all(|outcome| matches!(outcome, Outcome::Done))
    }

    /// The error says what was done, what failed in the cloud's words, and what was skipped.
    pub fn require_complete(&self, plan: &Plan) -> Result<()> {
        if self.is_complete() {
            return Ok(());
        }
        let (mut done, mut failed, mut skipped) = (0, Vec::new(), Vec::new());
        for (step, outcome) in plan.steps.iter().zip(&self.0) {
            let name = format!("{:?} {}", step.operation, step.key);
            match outcome {
                Outcome::Done => done += 1,
                Outcome::Failed(error) => failed.push(format!("{name} failed: {error:#}")),
                Outcome::Abandoned => failed.push(format!("{name} was left running in the cloud")),
                Outcome::Skipped => skipped.push(format!("{name} was skipped")),
            }
        }
        let counts = format!("{done} done, {} failed, {} skipped", failed.len(), skipped.len());
        if skipped.len() > MOST_NAMED {
            let unnamed = skipped.drain(MOST_NAMED..).count();
            skipped.push(format!("and {unnamed} more were skipped"));
        }
        let lines = [failed, skipped].concat().join("\n  ");
        bail!(
            "the steps did not all finish: {counts}\n  {lines}\n\
             help: what was done stays done; run the command again to finish"
        )
    }
}
