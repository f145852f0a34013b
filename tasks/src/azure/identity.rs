use cloudup_engine::{Phase, fields};
use serde_json::Value;

use super::{Azure, Part, ids};

/// A user-assigned managed identity, with the outputs `principalId`, `clientId` and `tenantId`.
pub struct Identity {}

fields!(Identity {});

impl Part for Identity {
    const KIND: &'static str = "azure.Identity";
    const TYPE: &'static str = ids::IDENTITIES;
    const ALIASES: &'static [&'static str] = &["ManagedIdentity"];
    const PHASE: Phase = Phase::Security;
    const READ_ONLY: &'static [&'static str] = &["principalId", "clientId", "tenantId"];
    const OUTPUTS: &'static [(&'static str, &'static str)] = &[
        ("principalId", "/properties/principalId"),
        ("clientId", "/properties/clientId"),
        ("tenantId", "/properties/tenantId"),
    ];

    fn read(_resource: &Value, _cloud: &Azure) -> Self {
        Self {}
    }
}
