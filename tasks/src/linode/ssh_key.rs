use anyhow::Result;
use async_trait::async_trait;
use cloudup_clouds::{Class, linode::wire};
use cloudup_engine::{Found, Kind, Owner, Phase, Step, fields};
use serde_json::json;

use super::Account;

const KEYS: &str = "profile/sshkeys";

/// A key in the calling user's profile. Machines are given the key's text, so none waits for it.
pub struct SshKey {
    pub public_key: String,
}

fields!(SshKey { public_key: Replace });

#[async_trait]
impl Kind for SshKey {
    const KIND: &'static str = "linode.SSHKey";
    const PHASE: Phase = Phase::Security;
    const SECONDS: (u32, u32) = (1, 1);
    type Cloud = Account;
    /// Linode lets labels repeat, so a lost reply can leave more than one.
    type Live = Vec<u64>;

    async fn list(account: &Account) -> Result<Vec<Found<Self>>> {
        let keys: Vec<wire::SshKey> = match account.client.list(KEYS, None).await {
            // Keys need the scope of the whole account, which a token should not have for nothing.
            Err(error) if error.class == Class::Denied && !account.interests.ssh_keys => {
                tracing::info!("leaving the profile's SSH keys alone: {error}");
                Vec::new()
            }
            listed => listed?,
        };
        let read = |key: &wire::SshKey| {
            let ids = keys.iter().filter(|other| other.label == key.label).map(|other| other.id);
            let spec = Self { public_key: key.ssh_key.trim().to_owned() };
            Some(Found::new(account.mark.name_in(&key.label)?, spec, ids.collect(), Owner::Ours))
        };
        Ok(keys.iter().filter_map(read).collect())
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<Vec<u64>> {
        let body = json!({"label": step.cloud.mark.label(step.name), "ssh_key": self.public_key});
        Ok(vec![step.cloud.create_labelled(KEYS, &body).await?])
    }

    async fn delete(found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        for id in &found.live {
            step.cloud.client.delete(&format!("{KEYS}/{id}")).await?;
        }
        Ok(())
    }
}
