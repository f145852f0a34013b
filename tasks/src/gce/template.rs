use anyhow::Result;
use async_trait::async_trait;
use cloudup_engine::{Found, Kind, Rule, Snapshot, Step, digest, digest_of, fields};
use serde_json::{Value, json};

use super::{
    Project, Resource,
    machine::{self, Destination, Machine, Unshown},
    resource::{Lists, Target, mark_of, merged},
};

pub(super) const CONTENT: &str = "content";
pub(super) const INPUTS: &str = "inputs";
pub(super) const INPUTS_DIGEST_LENGTH: u16 = 16;

/// A template cannot change, so new content gets a new name.
pub struct Template {
    pub machine: Machine,
    pub(super) group: Unshown<String>,
    /// The digest of the machine before references and secrets are filled in.
    pub(super) content: Unshown<String>,
}

fields!(Template { machine: Replace, group: AtCreation, content: AtCreation });

impl Template {
    /// The most that [`Template::name`] adds to its stem.
    pub const SUFFIX_LENGTH: usize = 14;

    pub fn new(group: &str, machine: Machine) -> Self {
        let content = format!("{:.32}", digest_of(&machine));
        Self { machine, group: Unshown(group.to_owned()), content: Unshown(content) }
    }

    /// `<stem>-<hash>-<serial>`. The serial moves on when the same content now resolves to other
    /// values, as after an address was made again. `existing` are the group's templates.
    pub fn name(&self, stem: &str, existing: &[&Found<Self>], snapshot: &Snapshot) -> String {
        let inputs = self.machine.inputs().known(snapshot).map(|inputs| inputs_digest(&inputs));
        let is_current = |found: &&&Found<Self>| {
            found.spec.content.0 == self.content.0 && Some(&found.live) == inputs.as_ref()
        };
        if let Some(found) = existing.iter().find(is_current) {
            return found.name.clone();
        }
        let mut names = (1_u32..).map(|serial| format!("{stem}-{:.8}-{serial}", self.content.0));
        names.find(|name| existing.iter().all(|found| found.name != *name)).unwrap_or_default()
    }
}

fn inputs_digest(inputs: &str) -> String {
    digest(inputs).chars().take(INPUTS_DIGEST_LENGTH.into()).collect()
}

impl Resource for Template {
    const COLLECTION: &'static str = "instanceTemplates";
    const FIELDS: &'static str = machine::FIELDS.template;

    fn read(project: &Project, item: &Value) -> (Self, String) {
        let mark = mark_of(item);
        let template = Self {
            machine: Machine::read(project, &item["properties"], &mark),
            group: Unshown(mark.group.clone().unwrap_or_default()),
            content: Unshown(mark.note(CONTENT).to_owned()),
        };
        (template, mark.note(INPUTS).to_owned())
    }
}

#[async_trait]
impl Kind for Template {
    const KIND: &'static str = "gce.InstanceTemplate";
    const SECONDS: (u32, u32) = (3, 3);
    type Cloud = Project;
    /// The digest of the values that its references had.
    type Live = String;

    async fn list(project: &Project) -> Result<Vec<Found<Self>>> {
        project.find(Lists::Global).await
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<String> {
        let (project, machine, to) = (step.cloud, &self.machine, Destination::Template(step.name));
        let inputs = inputs_digest(&step.resolve(&machine.inputs()).await?);
        let mark = machine.noted_in(project.identity.mark().of_group(&self.group.0));
        let mark = mark.with(CONTENT, &self.content.0).with(INPUTS, &inputs);
        let interfaces = machine.interfaces.iter().map(|it| it.body(project, None, None));
        let devices = json!({
            "disks": machine.disks_body(project, to)?,
            "networkInterfaces": interfaces.collect::<Value>(),
        });
        let properties = merged(machine.body(step, to).await?, devices);
        Target::of(step).insert_marked(mark, json!({"properties": properties})).await?;
        Ok(inputs)
    }

    async fn delete(_found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Target::of(step).delete().await
    }

    /// With the same content, any difference is only a default that Google filled in.
    fn rule(&self, found: &Self, _field: &str) -> Option<Rule> {
        (self.content.0 == found.content.0).then_some(Rule::AtCreation)
    }

    fn headline(&self) -> String {
        self.machine.headline()
    }
}
