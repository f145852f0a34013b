use anyhow::Result;
use async_trait::async_trait;
use cloudup_clouds::{
    gce::{Method, Service},
    optional,
};
use cloudup_engine::{Found, Kind, Owner, Ref, Step, fields};
use futures::{future::try_join_all, try_join};
use serde_json::{Value, json};

use super::{Instance, InstanceGroup, Project};

/// A machine's place behind the API balancer. It has the machine's name.
pub struct GroupMember {
    pub group: Ref<InstanceGroup>,
    pub instance: Ref<Instance>,
}

fields!(GroupMember { group: Replace, instance: Replace });

impl GroupMember {
    async fn send(&self, project: &Project, verb: &str) -> cloudup_clouds::Result<Value> {
        let path = format!("{}/{verb}", project.link(&self.group));
        let body = json!({"instances": [{"instance": project.link(&self.instance)}]});
        project.client.call(Method::POST, &path, &body).await
    }

    async fn of_group(project: &Project, group: Ref<InstanceGroup>) -> Result<Vec<Self>> {
        let path = format!("{}/listInstances", project.link(&group));
        let request = project.client.request(Service::Compute, Method::POST, &path);
        let request = request.json(&json!({"instanceState": "ALL"})).repeatable();
        let members = project.client.all(&request, "items").await?;
        let member = |item: &Value| Self {
            group: group.clone(),
            instance: project.reference(&item["instance"]),
        };
        Ok(members.iter().map(member).collect())
    }
}

#[async_trait]
impl Kind for GroupMember {
    const KIND: &'static str = "gce.GroupMember";
    type Cloud = Project;
    type Live = ();

    async fn list(project: &Project) -> Result<Vec<Found<Self>>> {
        let members = async {
            let groups = InstanceGroup::list(project).await?.into_iter().filter(Found::is_ours);
            try_join_all(groups.map(|group| Self::of_group(project, Ref::named(&group.name)))).await
        };
        let (members, groups) = try_join!(members, Instance::groups_by_name(project))?;
        let found = members.into_iter().flatten().filter_map(|member| {
            let name = member.instance.name().to_owned();
            let group = groups.get(&name)?.clone();
            Some(Found::new(name, member, (), Owner::Ours).in_group(group))
        });
        Ok(found.collect())
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<()> {
        Ok(self.send(step.cloud, "addInstances").await.map(drop)?)
    }

    async fn delete(found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Ok(optional(found.spec.send(step.cloud, "removeInstances").await).map(drop)?)
    }

    fn lock_key(&self) -> Option<String> {
        Some(self.group.key().to_string())
    }
}
