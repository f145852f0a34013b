//! Managed identities and role assignments.

use serde_json::{Value, json};

use super::{
    Azure, Call, TENANT,
    documents::{at, key, set, take, text},
    failure::{Answer, Failure, require},
    route::{Type, leading},
};

const SECONDS_UNTIL_KNOWN: f64 = 26.0;

impl Azure {
    pub(super) fn admit_identity(&mut self, new: &mut Value, old: &Value) {
        new["properties"] = match old.get("properties") {
            Some(kept) => kept.clone(),
            None => {
                json!({"tenantId": TENANT, "principalId": self.guid(), "clientId": self.guid()})
            }
        };
        // Azure really does answer in this spelling.
        new["id"] = json!(text(new, "/id").replace("/resourceGroups/", "/resourcegroups/"));
    }

    /// A new identity is unknown for a while, even to a request that states its type.
    pub(super) fn admit_assignment(
        &self,
        new: &mut Value,
        old: &Value,
        call: &Call<'_>,
    ) -> Answer<()> {
        let id = text(new, "/id").to_owned();
        let scope = leading(&id, id.matches('/').count().saturating_sub(4));
        let is_guid = |text: &str| uuid::Uuid::parse_str(text).is_ok();
        require(
            is_guid(text(new, "/name")),
            "InvalidRoleAssignmentId",
            "The name must be a GUID.",
        )?;
        let role = text(new, "/properties/roleDefinitionId").rsplit('/').next().unwrap_or_default();
        require(is_guid(role), "InvalidRoleDefinitionId", "The role definition is invalid.")?;
        if scope.matches('/').count() > 4 && self.lookup(&scope.to_lowercase()).is_none() {
            return Err(Failure::new(404, "ResourceNotFound", format!("{scope} was not found.")));
        }
        take(new, "/properties/provisioningState");
        set(new, "/properties/scope", json!(scope));

        let principal = at(new, "/properties/principalId");
        let is_known = self.resources.iter().any(|(key, resource)| {
            let created = self.hidden.get(key).map_or(0.0, |hidden| hidden.created);
            let holder =
                if Type::of(resource) == Type::Identity { "properties" } else { "identity" };
            resource[holder]["principalId"] == *principal
                && created + SECONDS_UNTIL_KNOWN * call.clock.scale <= call.clock.now
        });
        let is_person = matches!(text(new, "/properties/principalType"), "User" | "Group");
        let message = format!("Principal {principal} does not exist in the directory {TENANT}.");
        require(is_known || is_person, "PrincipalNotFound", message)?;

        let grant = |it: &Value| {
            ["scope", "principalId", "roleDefinitionId"]
                .map(|name| key(&it["properties"], &format!("/{name}")))
        };
        let message =
            "Tenant ID, application ID, principal ID, and scope are not allowed to be updated.";
        require(
            old.is_null() || grant(old) == grant(new),
            "RoleAssignmentUpdateNotPermitted",
            message,
        )?;
        if old.is_null() && self.resources.values().any(|other| grant(other) == grant(new)) {
            return Err(Failure::new(
                409,
                "RoleAssignmentExists",
                "The role assignment already exists.",
            ));
        }
        Ok(())
    }

    /// Checks the `identity` of a machine or a scale set, and fills in the principals.
    pub(super) fn assign_identities(&mut self, new: &mut Value, old: &Value) -> Answer<()> {
        let kinds = text(new, "/identity/type").to_owned();
        if matches!(kinds.as_str(), "" | "None") {
            take(new, "/identity");
            return Ok(());
        }
        let mut identity = json!({"type": kinds});
        if kinds.contains("SystemAssigned") {
            let kept = old.pointer("/identity/principalId").cloned();
            identity["principalId"] = kept.unwrap_or_else(|| json!(self.guid()));
            identity["tenantId"] = json!(TENANT);
        }
        let assigned = at(new, "/identity/userAssignedIdentities").as_object();
        let ids: Vec<&String> = assigned.into_iter().flat_map(|it| it.keys()).collect();
        let message = "Identity ids are needed for, and only for, the type UserAssigned.";
        require(
            kinds.contains("UserAssigned") != ids.is_empty(),
            "InvalidIdentityValues",
            message,
        )?;
        for id in ids {
            let missing =
                || Failure::new(400, "FailedIdentityOperation", format!("{id} was not found."));
            let found = self.resources.get(&id.to_lowercase()).ok_or_else(missing)?;
            let [principal, client] =
                ["principalId", "clientId"].map(|it| &found["properties"][it]);
            identity["userAssignedIdentities"][text(found, "/id")] =
                json!({"principalId": principal, "clientId": client});
        }
        new["identity"] = identity;
        Ok(())
    }
}
