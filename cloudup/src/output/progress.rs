//! An apply as it runs: a live bar on a terminal, plain lines elsewhere, and an account at the end.

use std::{
    collections::BTreeMap,
    fmt::Display,
    time::{Duration, Instant},
};

use cloudup_engine::{Event, Key, Operation, Plan, PlannedStep};
use cloudup_workflows::Observer;
use console::style;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle, WeakProgressBar};
use itertools::Itertools;

use super::{counted, note, printable};

const MOST_NAMED: usize = 20;
const BETWEEN_REMINDERS: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Progress {
    /// Hidden when standard error is no terminal.
    bar: Option<ProgressBar>,
    running: BTreeMap<Key, Instant>,
}

impl Observer for Progress {
    fn applying(&mut self, plan: &Plan) {
        if plan.steps.is_empty() {
            return;
        }
        let bar = self.bar.get_or_insert_with(new_bar);
        bar.set_length(bar.position() + plan.steps.len() as u64);
    }

    fn event(&mut self, event: Event<'_>) {
        match event {
            Event::Started(step) => {
                self.running.insert(step.key.clone(), Instant::now());
            }
            Event::Done(step) => {
                self.finish(step, style(past_tense(step.operation)).for_stderr().green());
            }
            Event::Failed(step, _) => self.finish(step, style("failed ").for_stderr().red()),
            Event::Stopping => {
                let names = self.running.keys().take(MOST_NAMED).map(printable).join("\n  ");
                self.say(format_args!(
                    "Waiting for {}:\n  {names}",
                    counted(self.running.len(), "step")
                ));
            }
        }
        if let (Some(bar), Some(first)) = (&self.bar, self.running.keys().next()) {
            bar.set_message(format!("{} running: {}", self.running.len(), printable(first)));
        }
    }
}

impl Progress {
    /// Takes the bar away, and says how much ran, if anything did.
    pub fn end(self) -> Option<String> {
        let bar = self.bar.as_ref()?;
        let steps = counted(usize::try_from(bar.position()).ok()?, "step");
        Some(format!("Applied {steps} in {:.1}s.", bar.elapsed().as_secs_f32()))
    }

    fn finish(&mut self, step: &PlannedStep, verb: impl Display) {
        let seconds = self.running.remove(&step.key).map_or(0.0, |at| at.elapsed().as_secs_f32());
        self.say(format_args!("{verb} {} ({seconds:.1}s)", printable(&step.key)));
        self.bar.iter().for_each(|bar| bar.inc(1));
    }

    fn say(&self, line: impl Display) {
        self.bar.iter().for_each(|bar| bar.suspend(|| note(&line)));
    }
}

fn new_bar() -> ProgressBar {
    let look = ProgressStyle::with_template("{spinner} {pos}/{len} {elapsed} {wide_msg}");
    let bar = ProgressBar::new(0).with_style(look.unwrap_or_else(|_| ProgressStyle::default_bar()));
    if bar.is_hidden() {
        tokio::spawn(remind(bar.downgrade()));
    } else {
        bar.enable_steady_tick(Duration::from_millis(120));
    }
    bar.with_finish(ProgressFinish::AndClear)
}

/// A log has no bar to show that a slow step is alive.
async fn remind(bar: WeakProgressBar) {
    loop {
        tokio::time::sleep(BETWEEN_REMINDERS).await;
        let Some(bar) = bar.upgrade() else { return };
        if Some(bar.position()) < bar.length() {
            note(format_args!(
                "Still waiting after {}s: {}.",
                bar.elapsed().as_secs(),
                bar.message()
            ));
        }
    }
}

fn past_tense(operation: Operation) -> &'static str {
    match operation {
        Operation::Create => "created",
        Operation::Update => "updated",
        Operation::Delete => "deleted",
    }
}
