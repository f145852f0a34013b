use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use async_trait::async_trait;
use cloudup_clouds::gce::{Method, entries, text};
use cloudup_engine::{Found, Holds, Kind, Labels, Lookup, Ref, Rule, Step, Usage, fields};
use futures::{future::try_join_all, try_join};
use serde_json::{Value, json};

use super::{
    Leftover, Members, Name, Project, Resource, Template, Vm,
    machine::Unshown,
    pool_member::TARGET_POOLS,
    relabel::relabel,
    resource::{Lists, Target, last, mark_of, merged, number, optional_text},
};

const MOST_RELABELLED_AT_ONCE: usize = 64;

/// A managed instance group, in a zone or a region.
pub struct Mig {
    pub template: Ref<Template>,
    pub size: u32,
    pub base_instance_name: String,
    /// These two are for a regional group.
    pub zones: BTreeSet<String>,
    pub distribution_shape: Option<String>,
    /// Each as `region/name`.
    pub target_pools: BTreeSet<String>,
    /// Anything but `OPPORTUNISTIC` would replace machines without draining them.
    pub update_policy: String,
    /// Those of its running machines, which a new template does not reach. Read as absent when
    /// there is no machine.
    pub machine_labels: Option<Labels>,
    pub group: Unshown<String>,
}

fields!(Mig {
    template: Update,
    size: Update,
    base_instance_name: AtCreation,
    zones: Refuse(
        "Google cannot change the zones of a regional group: add a group with the new zones, \
         then remove this one"
    ),
    distribution_shape: Update,
    target_pools: Update,
    update_policy: Update,
    machine_labels: Update,
    group: AtCreation,
});

impl Mig {
    pub const OPPORTUNISTIC: &str = "OPPORTUNISTIC";

    /// Never holds the size, which an autoscaler may have changed since the plan.
    fn changeable(&self, project: &Project) -> Value {
        let template = project.link(&self.template);
        let mut policy = json!({"type": self.update_policy});
        if !self.zones.is_empty() {
            // Rebalancing would delete machines without draining them.
            policy = merged(policy, json!({"instanceRedistributionType": "NONE"}));
        }
        json!({
            "instanceTemplate": template,
            // This outranks the field above.
            "versions": [{"instanceTemplate": template}],
            "updatePolicy": policy,
        })
    }

    fn pool_links(&self, project: &Project) -> Vec<String> {
        let link = |pool: &String| Name::parse(pool).path(&project.id, TARGET_POOLS);
        self.target_pools.iter().map(link).collect()
    }
}

/// Every label that any of the machines has, with its value if they all agree on it.
fn shared_labels(machines: &[Vm]) -> Option<Labels> {
    let staying: Vec<&Vm> = machines.iter().filter(|vm| !vm.is_stopping()).collect();
    let mut all: BTreeMap<_, _> = staying.iter().flat_map(|vm| vm.labels.clone()).collect();
    for (key, value) in &mut all {
        if staying.iter().any(|vm| vm.labels.get(key) != Some(&*value)) {
            *value = "(differs between machines)".into();
        }
    }
    (!staying.is_empty()).then_some(Labels(all))
}

impl Resource for Mig {
    const COLLECTION: &'static str = "instanceGroupManagers";
    const FIELDS: &'static str = "instanceTemplate,versions/instanceTemplate,targetSize,\
        baseInstanceName,distributionPolicy,targetPools,updatePolicy/type";

    fn read(project: &Project, item: &Value) -> (Self, ()) {
        let is_regional = Name::parse(&project.name_at(&item["selfLink"])).is_regional();
        let spread = if is_regional { &item["distributionPolicy"] } else { &Value::Null };
        let version = entries(&item["versions"]).last().unwrap_or(item);
        let policy = item["updatePolicy"]["type"].as_str().unwrap_or(Self::OPPORTUNISTIC);
        let mig = Self {
            template: project.reference(&version["instanceTemplate"]),
            size: number(&item["targetSize"]).unwrap_or_default(),
            base_instance_name: text(&item["baseInstanceName"]).to_owned(),
            zones: entries(&spread["zones"]).map(|it| last(&it["zone"]).to_owned()).collect(),
            distribution_shape: optional_text(&spread["targetShape"]),
            target_pools: entries(&item["targetPools"]).map(|it| project.name_at(it)).collect(),
            update_policy: policy.to_owned(),
            machine_labels: None,
            group: Unshown(mark_of(item).group.unwrap_or_default()),
        };
        (mig, ())
    }
}

#[async_trait]
impl Kind for Mig {
    const KIND: &'static str = "gce.Mig";
    const ALIASES: &'static [&'static str] = &["InstanceGroupManager"];
    const HOLDS: Holds = Holds::Machines;
    const SECONDS: (u32, u32) = (15, 45);
    type Cloud = Project;
    type Live = ();

    async fn list(project: &Project) -> Result<Vec<Found<Self>>> {
        let (mut migs, members) =
            try_join!(project.find::<Self>(Lists::Aggregated), Members::read(project))?;
        for mig in &mut migs {
            mig.spec.machine_labels = shared_labels(members.of(&mig.spec));
            let base = mig.spec.base_instance_name.as_str();
            let is_member = |name: &str| name.rsplit_once('-').is_some_and(|(it, _)| it == base);
            mig.uses = Leftover::waiting_for(project, false, is_member).await?;
            let templates = members.of(&mig.spec).iter().filter_map(|vm| vm.template.as_deref());
            let templates = BTreeSet::from_iter(templates).into_iter();
            mig.uses.extend(templates.map(|name| Ref::<Template>::named(name).key().clone()));
        }
        Ok(migs)
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<()> {
        let project = step.cloud;
        let zone = |zone| json!({"zone": format!("projects/{}/zones/{zone}", project.id)});
        let body = json!({
            "baseInstanceName": self.base_instance_name,
            "targetSize": self.size,
            "targetPools": self.pool_links(project),
            "distributionPolicy": {
                "zones": self.zones.iter().map(zone).collect::<Value>(),
                "targetShape": self.distribution_shape,
            },
        });
        let mark = project.identity.mark().of_group(&self.group.0);
        Target::of(step).insert_marked(mark, merged(body, self.changeable(project))).await.map(drop)
    }

    async fn update(&self, found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        let (project, mig) = (step.cloud, Target::of(step));
        let mut patch = json!({});
        if step.changed("distribution_shape") {
            patch = json!({"distributionPolicy": {"targetShape": self.distribution_shape}});
        }
        if step.changed("target_pools") {
            patch = merged(patch, json!({"targetPools": self.pool_links(project)}));
        }
        if step.changed("template") || step.changed("update_policy") || patch != json!({}) {
            mig.write(Method::PATCH, "", merged(patch, self.changeable(project))).await?;
        }
        if let Some(labels) =
            self.machine_labels.as_ref().filter(|_| step.changed("machine_labels"))
        {
            let members = Members::read(project).await?;
            let staying = members.of(self).iter().filter(|vm| !vm.is_stopping());
            let names: Vec<String> = staying.map(|vm| format!("{}/{}", vm.zone, vm.name)).collect();
            for some in names.chunks(MOST_RELABELLED_AT_ONCE) {
                try_join_all(some.iter().map(|name| relabel(step, name, labels))).await?;
            }
        }
        // A growth that an autoscaler has overtaken would delete machines without a drain.
        let is_overtaken = async || {
            let now = number(&mig.get().await?["targetSize"]).unwrap_or(0);
            anyhow::Ok(now >= self.size)
        };
        if step.changed("size") && (self.size < found.spec.size || !is_overtaken().await?) {
            mig.post_query("resize", "size", &self.size.to_string()).await?;
        }
        Ok(())
    }

    async fn delete(_found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Target::of(step).delete().await
    }

    fn rule(&self, found: &Self, field: &str) -> Option<Rule> {
        (field == "machine_labels" && found.machine_labels.is_none()).then_some(Rule::AtCreation)
    }

    fn headline(&self) -> String {
        format!("{} machine{}", self.size, if self.size == 1 { "" } else { "s" })
    }

    fn usage(&self, lookup: &Lookup<'_>) -> Usage {
        let each = lookup.spec(&self.template).map(|template| template.machine.usage(lookup));
        each.unwrap_or(Usage { machines: 1, ..Usage::default() }).times(self.size.into())
    }
}
