use std::collections::BTreeSet;

use anyhow::Result;
use async_trait::async_trait;
use cloudup_clouds::{
    gce::{Policy, Service},
    optional,
};
use cloudup_engine::{Found, Kind, Owner, Phase, Ref, Step, fields};
use futures::future::try_join_all;

use super::{Project, ServiceAccount};

pub(super) const ROLE: &str = "roles/iam.serviceAccountUser";

/// Lets the control plane attach disks to machines that run as one of our accounts. On the project,
/// the role would let it act as any account. It has the name of the machines' account.
pub struct AccountUser {
    pub account: Ref<ServiceAccount>,
    pub user: Ref<ServiceAccount>,
}

fields!(AccountUser { account: Replace, user: Replace });

impl AccountUser {
    async fn write(&self, project: &Project, is_granted: bool) -> cloudup_clouds::Result<()> {
        let email = ServiceAccount::email(self.user.name(), &project.id);
        let (role, none) = (BTreeSet::from([ROLE.to_owned()]), BTreeSet::new());
        let (grant, revoke) = if is_granted { (&role, &none) } else { (&none, &role) };
        let edit = |policy: &mut Policy| policy.change(&email, grant, revoke);
        let resource = ServiceAccount::path(project, self.account.name());
        project.client.edit_policy(Service::Iam, &resource, is_granted, edit).await
    }
}

#[async_trait]
impl Kind for AccountUser {
    const KIND: &'static str = "gce.ServiceAccountIAMBinding";
    const PHASE: Phase = Phase::Security;
    const SECONDS: (u32, u32) = (1, 1);
    type Cloud = Project;
    type Live = ();

    async fn list(project: &Project) -> Result<Vec<Found<Self>>> {
        let Some(user) = &ServiceAccount::controller(project).await? else {
            return Ok(Vec::new());
        };
        let accounts = ServiceAccount::list(project).await?.into_iter().filter(Found::is_ours);
        let found = accounts.map(|account| async move {
            let resource = ServiceAccount::path(project, &account.name);
            let policy = project.client.policy(Service::Iam, &resource).await?;
            let binding = Self { account: Ref::named(&account.name), user: Ref::named(&user.name) };
            let is_bound = policy.roles_of(&user.live).contains(ROLE);
            anyhow::Ok(is_bound.then(|| Found::new(account.name, binding, (), Owner::Ours)))
        });
        Ok(try_join_all(found).await?.into_iter().flatten().collect())
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<()> {
        Ok(self.write(step.cloud, true).await?)
    }

    async fn delete(found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Ok(optional(found.spec.write(step.cloud, false).await).map(drop)?)
    }

    fn headline(&self) -> String {
        "usable by the control plane".into()
    }
}
