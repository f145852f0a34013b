use anyhow::Result;
use async_trait::async_trait;
use cloudup_clouds::{
    gce::{Method, Service, entries},
    optional,
};
use cloudup_engine::{Found, Kind, Owner, Ref, Step, fields};
use futures::{TryFutureExt, future::try_join_all, try_join};
use serde_json::{Value, json};

use super::{Instance, Name, Project};

pub(super) const TARGET_POOLS: &str = "targetPools";

/// A single instance's place in someone else's target pool.
pub struct PoolMember {
    /// As `region/name`.
    pub pool: String,
    pub instance: Ref<Instance>,
}

fields!(PoolMember { pool: Replace, instance: Replace });

impl PoolMember {
    pub fn name(&self) -> String {
        format!("{}/{}", self.pool, Name::parse(self.instance.name()).short)
    }

    async fn send(&self, project: &Project, verb: &str) -> cloudup_clouds::Result<Value> {
        let path = format!("{}/{verb}", Name::parse(&self.pool).path(&project.id, TARGET_POOLS));
        let body = json!({"instances": [{"instance": project.link(&self.instance)}]});
        project.client.call(Method::POST, &path, &body).await
    }
}

#[async_trait]
impl Kind for PoolMember {
    const KIND: &'static str = "gce.PoolMember";
    type Cloud = Project;
    type Live = ();

    async fn list(project: &Project) -> Result<Vec<Found<Self>>> {
        let pools = project.reach.target_pools.iter().map(|pool| async move {
            let path = Name::parse(pool).path(&project.id, TARGET_POOLS);
            let item = optional(project.client.get(Service::Compute, &path).await)?;
            Ok::<_, cloudup_clouds::Error>((pool, item.unwrap_or_default()))
        });
        let (pools, groups) =
            try_join!(try_join_all(pools).err_into(), Instance::groups_by_name(project))?;
        let mut found = Vec::new();
        for (pool, item) in pools {
            for link in entries(&item["instances"]) {
                let member = Self { pool: pool.clone(), instance: project.reference(link) };
                if let Some(group) = groups.get(member.instance.name()).cloned() {
                    found.push(Found::new(member.name(), member, (), Owner::Ours).in_group(group));
                }
            }
        }
        Ok(found)
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<()> {
        Ok(self.send(step.cloud, "addInstance").await.map(drop)?)
    }

    async fn delete(found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Ok(optional(found.spec.send(step.cloud, "removeInstance").await).map(drop)?)
    }

    fn lock_key(&self) -> Option<String> {
        Some(format!("gce target pool {}", self.pool))
    }
}
