//! Grants of built-in roles to the cluster's identity.

use std::future::ready;

use anyhow::Result;
use async_trait::async_trait;
use cloudup_clouds::azure::Id;
use cloudup_engine::{Found, Kind, Owner, Phase, Ref, Step, Text, fields};
use futures::{future::try_join_all, try_join};
use serde::Serialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Azure, Identity, ResourceGroup, Subnet, Tagged, ids, json::Json};

const ASSIGNMENTS: &str = "providers/Microsoft.Authorization/roleAssignments";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Role {
    NetworkContributor,
    VirtualMachineContributor,
}

impl Role {
    pub const ALL: [Self; 2] = [Self::NetworkContributor, Self::VirtualMachineContributor];

    /// The same in every tenant.
    fn guid(self) -> &'static str {
        match self {
            Self::NetworkContributor => "4d97b98b-1d4f-4787-a291-c67834d212e7",
            Self::VirtualMachineContributor => "9980e02c-c2be-4d73-94e8-173b1dc7cf3c",
        }
    }
}

pub struct RoleAssignment {
    pub role: Role,
    pub principal: Text,
    pub resource_group: Ref<ResourceGroup>,
    /// The scope, in place of the resource group.
    pub subnet: Option<Ref<Subnet>>,
}

fields!(RoleAssignment {
    role: Replace,
    principal: Replace,
    resource_group: Replace,
    subnet: Replace
});

impl RoleAssignment {
    /// Azure's own name is a GUID, which tells a reader nothing.
    pub fn name(&self) -> String {
        let scope = self.subnet.as_ref().map_or(self.resource_group.name(), Ref::name);
        format!("{scope}/{:?}", self.role)
    }

    fn read(assignment: &Value, cloud: &Azure) -> Option<Self> {
        let role = Id::new(assignment.text("/properties/roleDefinitionId"));
        let scope = Id::new(assignment.text("/properties/scope"));
        Some(Self {
            role: Role::ALL.into_iter().find(|it| it.guid().eq_ignore_ascii_case(role.name()))?,
            principal: assignment.text("/properties/principalId").into(),
            resource_group: Ref::named(&cloud.cluster.group.name().to_lowercase()),
            subnet: scope.name_in("subnets").map(|_| Subnet::reference(&scope, cloud)),
        })
    }
}

#[async_trait]
impl Kind for RoleAssignment {
    const KIND: &'static str = "azure.RoleAssignment";
    const PHASE: Phase = Phase::Security;
    const SECONDS: (u32, u32) = (30, 2);

    type Cloud = Azure;
    type Live = Id;

    /// A scope's list also holds what is inherited and what is granted below it. Only ours count.
    async fn list(cloud: &Azure) -> Result<Vec<Found<Self>>> {
        let group = &cloud.cluster.group;
        let elsewhere = cloud.cluster.existing_networks.iter().filter(|id| !id.is_within(group));
        let scopes: Vec<Id> = elsewhere.chain([group]).map(|id| id.join(ASSIGNMENTS)).collect();
        let lists = try_join_all(scopes.iter().map(|it| cloud.list(it, &[])).collect::<Vec<_>>());
        let (lists, identities) = try_join!(lists, cloud.all(ids::IDENTITIES))?;
        let found = |assignment: &Value| {
            let principal = "/properties/principalId";
            let holder = identities.iter().find(|it| it.at(principal) == assignment.at(principal));
            // Azure allows a grant only once, so one that someone made by hand stands in for ours.
            let stands_in = holder.is_some_and(|holder| cloud.owner(holder) == Owner::Ours)
                && Id::new(assignment.text("/properties/scope")) == *group;
            let is_ours = stands_in || cloud.owner_by_description(assignment) == Owner::Ours;
            let spec = Self::read(assignment, cloud).filter(|_| is_ours)?;
            let mut found = Found::new(spec.name(), spec, assignment.id("")?, Owner::Ours);
            // A grant that outlives its identity shows in Azure as an unknown one for ever.
            let holder = holder.and_then(|holder| holder.id(""));
            let holder = holder.map(|id| cloud.reference::<Tagged<Identity>>(&id));
            found.uses.extend(holder.map(|holder| holder.key().clone()));
            Some(found)
        };
        Ok(lists.iter().flat_map(|list| list.iter()).filter_map(found).collect())
    }

    /// The name follows from the grant, so a repeated request makes no second one.
    async fn create(&self, step: &Step<'_, Self>) -> Result<Id> {
        let (cloud, principal) = (step.cloud, step.resolve(&self.principal).await?);
        let subnet = self.subnet.as_ref().map(|subnet| Subnet::id(subnet.name(), cloud));
        let scope = subnet.unwrap_or_else(|| cloud.cluster.group.clone());
        let grant = format!("{scope} {principal} {}", self.role.guid()).to_lowercase();
        let name = Uuid::new_v5(&Uuid::NAMESPACE_URL, grant.as_bytes());
        let roles = "providers/Microsoft.Authorization/roleDefinitions";
        let body = json!({"properties": {
            "roleDefinitionId": cloud.subscription().child(roles, self.role.guid()).as_str(),
            "principalId": principal,
            "principalType": "ServicePrincipal",
            "description": cloud.description(),
        }});
        let id = scope.child(ASSIGNMENTS, &name.to_string());
        cloud
            .client
            .write(&id, |current| ready(Ok(current.is_none().then(|| body.clone()))))
            .await?;
        Ok(id)
    }

    async fn delete(found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Ok(step.cloud.client.delete(&found.live).await?)
    }
}
