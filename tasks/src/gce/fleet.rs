//! What is asked of a managed group outside any plan: a roll's moves, and why machines are missing.

use std::collections::BTreeSet;

use anyhow::Result;
use cloudup_clouds::gce::{Method, Service, entries, text};
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::{Instance, Members, Mig, Project, Resource};

const MOST_DELETED_AT_ONCE: usize = 1000;
/// A request for every group would use up the quota of a large cluster.
const MOST_ASKED: usize = 16;

impl Mig {
    /// Deletes machines, each named `zone/name`, and lowers the size by as many. Those that are
    /// gone already are passed over.
    pub async fn delete_instances(
        project: &Project,
        name: &str,
        machines: &BTreeSet<String>,
    ) -> Result<()> {
        let path = format!("{}/deleteInstances", project.path::<Self>(name));
        let links = Vec::from_iter(machines.iter().map(|it| project.path::<Instance>(it)));
        for some in links.chunks(MOST_DELETED_AT_ONCE) {
            let body = json!({"instances": some, "skipInstancesOnValidationError": true});
            project.client.call(Method::POST, &path, &body).await?;
        }
        Ok(())
    }

    pub async fn grow(project: &Project, name: &str, by: u32) -> Result<()> {
        let (client, path) = (&project.client, project.path::<Self>(name));
        let (now, ()) = Self::read(project, &client.get(Service::Compute, &path).await?);
        let request = client.request(Service::Compute, Method::POST, &format!("{path}/resize"));
        let size = now.size.saturating_add(by).to_string();
        Ok(client.operate(&request.query("size", &size)).await.map(drop)?)
    }

    /// Gives up on machines that Google has not managed to make, and returns on how many. A resize
    /// would not say which ones go.
    pub async fn withdraw(project: &Project, name: &str, most: u32) -> Result<u32> {
        let unmade = Self::unmade(project, name).await?.into_iter();
        let names = unmade.take(most as usize).map(|it| project.name_at(&it["instance"])).collect();
        Self::delete_instances(project, name, &names).await?;
        Ok(u32::try_from(names.len())?)
    }

    async fn unmade(project: &Project, name: &str) -> Result<Vec<Value>> {
        let path = format!("{}/listManagedInstances", project.path::<Self>(name));
        let request = project.client.request(Service::Compute, Method::POST, &path);
        let mut all =
            project.client.all(&request.json(&json!({})).repeatable(), "managedInstances").await?;
        all.retain(|it| it["currentAction"] == "CREATING" && it["instanceStatus"].is_null());
        Ok(all)
    }

    /// The groups that lack a machine which Google has failed to make, each with the reason. Unlike
    /// [`Mig::errors`], this never tells of a failure that is over.
    pub async fn refused<'a>(
        project: &Project,
        groups: &[(&'a str, &'a Self)],
    ) -> Result<Vec<(&'a str, &'a Self, String)>> {
        let members = Members::read(project).await?;
        let mut asking = Vec::new();
        for &(name, mig) in groups {
            let made = members.of(mig).iter().filter(|vm| !vm.is_stopping()).count();
            if made < mig.size as usize && asking.len() < MOST_ASKED {
                asking.push(async move {
                    let unmade = Self::unmade(project, name).await?;
                    let error =
                        unmade.iter().find_map(|it| it.pointer("/lastAttempt/errors/errors/0"));
                    anyhow::Ok(error.map(|error| (name, mig, in_words(error))))
                });
            }
        }
        Ok(try_join_all(asking).await?.into_iter().flatten().collect())
    }

    /// Google's recent reasons for not making the group's machines.
    pub async fn errors(project: &Project, name: &str) -> Result<Vec<String>> {
        let path = format!("{}/listErrors", project.path::<Self>(name));
        let reply = project.client.get(Service::Compute, &path).await?;
        Ok(entries(&reply["items"]).map(|item| in_words(&item["error"])).collect())
    }
}

fn in_words(error: &Value) -> String {
    let (code, message) = (text(&error["code"]), text(&error["message"]));
    cloudup_clouds::Error::new(cloudup_clouds::Class::Permanent, code, message).to_string()
}
