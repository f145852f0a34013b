use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use cloudup_clouds::{
    Class,
    gce::{Method, Policy, Service, text},
    optional,
};
use cloudup_engine::{Found, Kind, Owner, Phase, Step, Text, WriteOnly, fields};
use futures::{future::try_join_all, join};
use serde_json::{Value, json};

use super::{
    Leftover, Project,
    mark::{ID_LABEL, Mark},
};

pub(super) const READER: &str = "roles/secretmanager.secretAccessor";
pub(super) const MARK: &str = "cloudup";
pub(super) const VALUE: &str = "value";

/// A secret in Secret Manager, which those who can only view the project cannot read. Its outputs
/// are for what must carry the cluster's id, which a first preview does not know yet.
pub struct Secret {
    pub value: WriteOnly,
    /// The addresses of service accounts.
    pub readers: BTreeSet<Text>,
}

fields!(Secret { value: Update, readers: Update });

impl Secret {
    pub fn path(project: &str, name: &str) -> String {
        format!("projects/{project}/secrets/{name}")
    }

    fn mark(item: &Value) -> Mark {
        Mark::read(text(&item["annotations"][MARK]))
    }

    async fn find(project: &Project, name: &str) -> Result<Option<Found<Self>>> {
        let (client, path) = (&project.client, Self::path(&project.id, name));
        let (item, policy) = join!(
            client.get(Service::SecretManager, &path),
            client.policy(Service::SecretManager, &path)
        );
        let Some(item) = optional(item)? else { return Ok(None) };
        let mark = Self::mark(&item);
        let secret = Self {
            value: WriteOnly::stored(mark.note(VALUE)),
            readers: readers(&policy?).into_iter().map(Text::from).collect(),
        };
        Ok(Some(Found::new(
            name,
            secret,
            project.identity.id.clone(),
            project.identity.owner(&mark),
        )))
    }

    /// The fingerprint is written last, so that a run cut short is finished by the next.
    async fn write_value(&self, step: &Step<'_, Self>) -> Result<()> {
        let (project, client) = (step.cloud, &step.cloud.client);
        let path = Self::path(&project.id, step.name);
        let data = BASE64_STANDARD.encode(step.resolve(self.value.text()).await?);
        let add =
            client.request(Service::SecretManager, Method::POST, &format!("{path}:addVersion"));
        client.send(&add.json(&json!({"payload": {"data": data}})).repeatable()).await?;
        let mark = project.identity.mark().with(VALUE, self.value.fingerprint());
        let patch = client.request(Service::SecretManager, Method::PATCH, &path).repeatable();
        let body = json!({"annotations": {MARK: mark.written()}});
        Ok(client.send(&patch.query("updateMask", "annotations").json(&body)).await.map(drop)?)
    }

    async fn write_readers(&self, step: &Step<'_, Self>) -> Result<()> {
        let mut wanted = BTreeSet::new();
        for reader in &self.readers {
            wanted.insert(step.resolve(reader).await?);
        }
        let (role, none) = (BTreeSet::from([READER.to_owned()]), BTreeSet::new());
        let edit = |policy: &mut Policy| {
            (&readers(policy) - &wanted).iter().for_each(|old| policy.change(old, &none, &role));
            wanted.iter().for_each(|email| policy.change(email, &role, &none));
        };
        let path = Self::path(&step.cloud.id, step.name);
        Ok(step.cloud.client.edit_policy(Service::SecretManager, &path, true, edit).await?)
    }
}

fn readers(policy: &Policy) -> BTreeSet<String> {
    let members = policy.grants().filter(|(role, _)| *role == READER);
    members.filter_map(|(_, it)| it.strip_prefix("serviceAccount:")).map(String::from).collect()
}

#[async_trait]
impl Kind for Secret {
    const KIND: &'static str = "gce.Secret";
    const PHASE: Phase = Phase::Security;
    const SECONDS: (u32, u32) = (2, 1);
    type Cloud = Project;
    /// The id of the cluster that it belongs to.
    type Live = String;

    async fn list(project: &Project) -> Result<Vec<Found<Self>>> {
        let secrets = project.reach.secrets.iter().map(|name| Self::find(project, name));
        Ok(try_join_all(secrets).await?.into_iter().flatten().collect())
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<String> {
        let (project, client) = (step.cloud, &step.cloud.client);
        let body = json!({
            "replication": {"automatic": {}},
            "annotations": {MARK: project.identity.mark().written()},
        });
        let path = format!("projects/{}/secrets", project.id);
        let request = client.request(Service::SecretManager, Method::POST, &path).repeatable();
        match client.send(&request.query("secretId", step.name).json(&body)).await {
            // An earlier attempt may have worked although its reply was lost.
            Err(error) if error.class == Class::Exists => {
                let path = Self::path(&project.id, step.name);
                let mark = Self::mark(&client.get(Service::SecretManager, &path).await?);
                let is_ours = project.identity.owner(&mark) == Owner::Ours;
                ensure!(is_ours, "someone else has just made {path}");
            }
            reply => reply.map(drop)?,
        }
        self.write_value(step).await?;
        self.write_readers(step).await?;
        Ok(project.identity.id.clone())
    }

    async fn update(&self, found: &Found<Self>, step: &Step<'_, Self>) -> Result<String> {
        if step.changed("value") {
            self.write_value(step).await?;
        }
        self.write_readers(step).await?;
        Ok(found.live.clone())
    }

    fn output(id: &String, output: &str) -> Option<String> {
        match output {
            "controllerName" => Some(Leftover::controller_name(id)),
            "diskLabel" => Some(format!("{ID_LABEL}={id}")),
            _ => None,
        }
    }

    async fn delete(_found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        let (client, path) = (&step.cloud.client, Self::path(&step.cloud.id, step.name));
        let request = client.request(Service::SecretManager, Method::DELETE, &path).repeatable();
        Ok(optional(client.send(&request).await).map(drop)?)
    }
}
