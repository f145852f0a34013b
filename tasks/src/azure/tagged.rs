//! The kinds that are just a tagged resource in the cluster's group.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Result;
use async_trait::async_trait;
use cloudup_engine::{
    Field, Fields, Found, Holds, Kind, Labels, Lookup, Phase, Ref, Rule, Step, Usage, fields,
};
use serde_json::Value;

use super::{
    Azure, ResourceGroup,
    cloud::{Listed, is_provisioned},
    json::Json,
    mark::{self, labels_of, set_tag, tag},
};

/// The fields that every tagged resource has.
#[derive(Clone, Debug)]
pub struct Common {
    pub resource_group: Ref<ResourceGroup>,
    pub region: String,
    pub instance_group: Option<String>,
    pub tags: Labels,
    /// False on a resource whose last write failed or is unfinished.
    pub provisioned: bool,
}

fields!(Common {
    resource_group: AtCreation,
    region: Refuse("a cluster cannot move to another region: make a new one there"),
    instance_group: AtCreation,
    tags: Update,
    provisioned: Update,
});

impl Common {
    pub(super) fn read(resource: &Value, cloud: &Azure) -> Self {
        Self {
            resource_group: cloud.group_of(resource),
            region: region_of(resource),
            instance_group: tag(resource, mark::GROUP).map(str::to_owned),
            tags: labels_of(resource),
            provisioned: is_provisioned(resource),
        }
    }

    pub(super) fn write<T: Kind<Cloud = Azure>>(&self, body: &mut Value, step: &Step<'_, T>) {
        body.set("/location", &self.region);
        step.cloud.write_tags(body, merged_labels(&self.tags, body, step));
        set_tag(body, mark::GROUP, self.instance_group.as_deref());
    }
}

pub fn region_of(resource: &Value) -> String {
    resource.text("/location").replace(' ', "").to_lowercase()
}

/// A wanted tag takes the place of one whose name differs only in case.
pub fn merged_labels<T: Kind>(
    wanted: &Labels,
    body: &Value,
    step: &Step<'_, T>,
) -> BTreeMap<String, String> {
    let mut found = labels_of(body);
    found.0.retain(|name, _| !wanted.0.keys().any(|it| it.eq_ignore_ascii_case(name)));
    step.labels(wanted, &found)
}

/// What is particular to one type. The items mean what [`Kind`]'s do.
#[async_trait]
pub trait Part: Fields + Sized + Send + Sync + 'static {
    const KIND: &'static str;
    const TYPE: &'static str;
    const ALIASES: &'static [&'static str] = &[];
    const PHASE: Phase = Phase::Cluster;
    const HOLDS: Holds = Holds::Nothing;
    const SECONDS: (u32, u32) = (3, 5);
    /// Fields that Azure fills in, to be left out when the resource is written back.
    const READ_ONLY: &'static [&'static str] = &[];
    /// Each output's name and path.
    const OUTPUTS: &'static [(&'static str, &'static str)] = &[];

    fn read(resource: &Value, cloud: &Azure) -> Self;

    /// `name` is the task's. `body` holds what is there now.
    fn write(&self, _body: &mut Value, _name: &str, _cloud: &Azure) {}

    async fn resources(cloud: &Azure) -> Result<Listed> {
        cloud.all(Self::TYPE).await
    }

    /// For a type that can be unfinished without saying so.
    fn is_complete(_resource: &Value) -> bool {
        true
    }

    fn rule(&self, _found: &Self, _field: &str) -> Option<Rule> {
        None
    }

    fn headline(&self) -> String {
        String::new()
    }

    fn usage(&self) -> Usage {
        Usage::default()
    }
}

pub struct Tagged<T> {
    pub common: Common,
    pub part: T,
}

impl<T: Part> Fields for Tagged<T> {
    fn fields(&self) -> Vec<Field> {
        self.part.fields().into_iter().chain(self.common.fields()).collect()
    }
}

impl<T: Part> Tagged<T> {
    async fn save(&self, step: &Step<'_, Self>) -> Result<Arc<Value>> {
        let edit = |body: &mut Value| {
            self.common.write(body, step);
            self.part.write(body, step.name, step.cloud);
        };
        let id = step.cloud.id_of(T::TYPE, step.name);
        step.cloud.save(&id, T::READ_ONLY, edit).await.map(Arc::new)
    }
}

#[async_trait]
impl<T: Part> Kind for Tagged<T> {
    const KIND: &'static str = T::KIND;
    const ALIASES: &'static [&'static str] = T::ALIASES;
    const PHASE: Phase = T::PHASE;
    const HOLDS: Holds = T::HOLDS;
    const SECONDS: (u32, u32) = T::SECONDS;

    type Cloud = Azure;
    type Live = Arc<Value>;

    async fn list(cloud: &Azure) -> Result<Vec<Found<Self>>> {
        let mut all = Vec::new();
        for resource in T::resources(cloud).await?.iter() {
            let mut common = Common::read(resource, cloud);
            common.provisioned &= T::is_complete(resource);
            let spec = Self { common, part: T::read(resource, cloud) };
            all.push(cloud.found(resource, spec, Arc::new(resource.clone())).await?);
        }
        Ok(all)
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<Self::Live> {
        self.save(step).await
    }

    async fn update(&self, _found: &Found<Self>, step: &Step<'_, Self>) -> Result<Self::Live> {
        self.save(step).await
    }

    async fn delete(found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Ok(step.cloud.client.delete(&step.cloud.id_of(T::TYPE, &found.name)).await?)
    }

    fn output(live: &Self::Live, output: &str) -> Option<String> {
        match output {
            "kubernetesTag" => Some(format!("{}={}", mark::KUBERNETES, tag(live, mark::ID)?)),
            _ => live.string(T::OUTPUTS.iter().find(|(name, _)| *name == output)?.1),
        }
    }

    fn rule(&self, found: &Self, field: &str) -> Option<Rule> {
        self.part.rule(&found.part, field)
    }

    fn headline(&self) -> String {
        self.part.headline()
    }

    fn usage(&self, _lookup: &Lookup<'_>) -> Usage {
        self.part.usage()
    }
}
