use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use cloudup_clouds::{
    Class,
    gce::{Method, Policy, Service, text},
    optional,
};
use cloudup_engine::{Found, Kind, Owner, Phase, Step, fields};
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::{Project, resource::mark_of};

/// Named by the part of its address before the `@`. Its output is `email`.
pub struct ServiceAccount {
    pub display_name: String,
}

fields!(ServiceAccount { display_name: AtCreation });

impl ServiceAccount {
    pub fn email(name: &str, project: &str) -> String {
        // A project `example.com:app` has the domain `app.example.com`.
        let domain = Vec::from_iter(project.rsplit(':')).join(".");
        format!("{name}@{domain}.iam.gserviceaccount.com")
    }

    pub fn name_of(email: &str) -> &str {
        email.split('@').next().unwrap_or_default()
    }

    pub(super) fn path(project: &Project, name: &str) -> String {
        format!("projects/{}/serviceAccounts/{}", project.id, Self::email(name, &project.id))
    }

    pub fn found(project: &Project, item: &Value) -> Found<Self> {
        let (email, owner) = (text(&item["email"]), project.identity.owner(&mark_of(item)));
        let account = Self { display_name: text(&item["displayName"]).to_owned() };
        Found::new(Self::name_of(email), account, email.to_owned(), owner)
    }

    /// The control plane's account, if it exists and is ours.
    pub(super) async fn controller(project: &Project) -> Result<Option<Found<Self>>> {
        let mut ours = Self::list(project).await?.into_iter().filter(Found::is_ours);
        Ok(ours.find(|found| project.reach.controller.as_ref() == Some(&found.live)))
    }
}

#[async_trait]
impl Kind for ServiceAccount {
    const KIND: &'static str = "gce.ServiceAccount";
    const PHASE: Phase = Phase::Security;
    const SECONDS: (u32, u32) = (1, 1);
    type Cloud = Project;
    type Live = String;

    /// IAM cannot filter a list, so each is asked for by name.
    async fn list(project: &Project) -> Result<Vec<Found<Self>>> {
        let get = |email: &String| {
            let path = Self::path(project, Self::name_of(email));
            async move { optional(project.client.get(Service::Iam, &path).await) }
        };
        let read = || async {
            let items = try_join_all(project.reach.accounts.iter().map(get)).await?;
            anyhow::Ok(items.into_iter().flatten().collect())
        };
        let items = project.lists.accounts.get_or_try_init(read).await?;
        Ok(items.iter().map(|item| Self::found(project, item)).collect())
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<String> {
        let (project, client) = (step.cloud, &step.cloud.client);
        let description = project.identity.mark().written();
        let account = json!({"displayName": self.display_name, "description": description});
        let path = format!("projects/{}/serviceAccounts", project.id);
        let request = client.request(Service::Iam, Method::POST, &path).repeatable();
        let body = json!({"accountId": step.name, "serviceAccount": account});
        let item = match client.send(&request.json(&body)).await {
            // An earlier attempt may have worked although its reply was lost.
            Err(error) if error.class == Class::Exists => {
                client.new_account(&Self::path(project, step.name)).await?
            }
            reply => reply?,
        };
        let found = Self::found(project, &item);
        ensure!(found.owner == Owner::Ours, "someone else has just made {}", found.live);
        Ok(found.live)
    }

    async fn delete(found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        let (project, client) = (step.cloud, &step.cloud.client);
        // Roles that others gave it would stay in the policy under a `deleted:` name.
        let revoke_all = |policy: &mut Policy| {
            policy.change(&found.live, &BTreeSet::new(), &policy.roles_of(&found.live));
        };
        let resource = format!("projects/{}", project.id);
        client.edit_policy(Service::ResourceManager, &resource, false, revoke_all).await?;
        let request = client.request(Service::Iam, Method::DELETE, &Self::path(project, step.name));
        Ok(optional(client.send(&request.repeatable()).await).map(drop)?)
    }

    fn output(email: &String, output: &str) -> Option<String> {
        (output == "email").then(|| email.clone())
    }
}
