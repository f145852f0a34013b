use std::collections::BTreeSet;

use anyhow::Result;
use async_trait::async_trait;
use cloudup_clouds::gce::{Policy, Service};
use cloudup_engine::{Found, Kind, Owner, Phase, Ref, Step, fields};
use futures::{TryFutureExt, try_join};

use super::{Project, ServiceAccount};

/// The roles that cloudup hands out. Any other role of an account is someone else's entry.
pub mod roles {
    pub const VIEWER: &str = "roles/compute.viewer";
    pub const BALANCERS: &str = "roles/compute.loadBalancerAdmin";
    pub const FIREWALLS: &str = "roles/compute.securityAdmin";
    pub const ROUTES: &str = "roles/compute.networkAdmin";
    pub const DISKS: &str = "roles/compute.storageAdmin";
    pub const INSTANCES: &str = "roles/compute.instanceAdmin.v1";
    pub(super) const ALL: [&str; 6] = [VIEWER, BALANCERS, FIREWALLS, ROUTES, DISKS, INSTANCES];
}

/// An account's roles on the project. It has the account's name.
pub struct ProjectBinding {
    pub account: Ref<ServiceAccount>,
    pub roles: BTreeSet<String>,
}

fields!(ProjectBinding { account: Replace, roles: Update });

impl ProjectBinding {
    async fn write(step: &Step<'_, Self>, grant: &BTreeSet<String>) -> Result<()> {
        let project = step.cloud;
        let email = ServiceAccount::email(step.name, &project.id);
        let revoke = &roles::ALL.map(String::from).into_iter().collect::<BTreeSet<_>>() - grant;
        let edit = |policy: &mut Policy| policy.change(&email, grant, &revoke);
        let (resource, is_new) = (format!("projects/{}", project.id), !grant.is_empty());
        Ok(project.client.edit_policy(Service::ResourceManager, &resource, is_new, edit).await?)
    }
}

#[async_trait]
impl Kind for ProjectBinding {
    const KIND: &'static str = "gce.ProjectIAMBinding";
    const PHASE: Phase = Phase::Security;
    const SECONDS: (u32, u32) = (1, 1);
    type Cloud = Project;
    type Live = ();

    async fn list(project: &Project) -> Result<Vec<Found<Self>>> {
        if project.reach.controller.is_none() {
            return Ok(Vec::new());
        }
        let resource = format!("projects/{}", project.id);
        let policy = project.client.policy(Service::ResourceManager, &resource).err_into();
        let (account, policy) = try_join!(ServiceAccount::controller(project), policy)?;
        let found = account.map(|account| {
            let mut roles = policy.roles_of(&account.live);
            roles.retain(|role| roles::ALL.contains(&role.as_str()));
            let binding = Self { account: Ref::named(&account.name), roles };
            Found::new(account.name, binding, (), Owner::Ours)
        });
        Ok(found.into_iter().filter(|found| !found.spec.roles.is_empty()).collect())
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<()> {
        Self::write(step, &self.roles).await
    }

    async fn update(&self, _found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Self::write(step, &self.roles).await
    }

    async fn delete(_found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Self::write(step, &BTreeSet::new()).await
    }

    fn headline(&self) -> String {
        let roles = self.roles.iter().map(|role| role.trim_start_matches("roles/compute."));
        Vec::from_iter(roles).join(", ")
    }
}
