//! Every key of one cluster, as the state store keeps them.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use rcgen::{KeyPair, PKCS_RSA_SHA256};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Authority, JoinKey, Rotating, SshKey};

const VERSION: u64 = 1;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Keyring {
    version: u64,
    pub kubernetes: Rotating<Authority>,
    pub front_proxy: Rotating<Authority>,
    pub etcd: Rotating<Authority>,
    pub service_account: Rotating<SigningKey>,
    pub join: Rotating<JoinKey>,
    pub ssh: SshKey,
    /// Encrypts Secrets in etcd, and so in its snapshots.
    encryption: String,
}

/// Signs service-account tokens. Both halves are PEM.
#[derive(Clone, Serialize, Deserialize)]
pub struct SigningKey {
    pub private: String,
    pub public: String,
}

impl SigningKey {
    /// RSA, because not every service that federates with Kubernetes accepts ES256.
    pub fn generate() -> Result<Self> {
        let key = KeyPair::generate_for(&PKCS_RSA_SHA256)?;
        Ok(Self { private: key.serialize_pem(), public: key.public_key_pem() })
    }
}

impl Rotating<Authority> {
    /// Every trusted certificate as PEM, the signing one first.
    pub fn bundle(&self) -> String {
        self.trusted().map(|authority| authority.certificate.as_str()).collect()
    }
}

impl Keyring {
    pub fn generate(now: Timestamp) -> Result<Self> {
        let authority = |name| Authority::generate(name, now).map(Rotating::new);
        Ok(Self {
            version: VERSION,
            kubernetes: authority("kubernetes")?,
            front_proxy: authority("front-proxy-ca")?,
            etcd: authority("etcd-ca")?,
            service_account: Rotating::new(SigningKey::generate()?),
            join: Rotating::new(JoinKey::generate()?),
            ssh: SshKey::generate()?,
            encryption: BASE64_STANDARD.encode(crate::random::<32>()?),
        })
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        const DAMAGED: &str = "the cluster's keys in the state store are damaged";
        // The parser's own message is dropped, because it can quote a key.
        let stored: Value = serde_json::from_slice(bytes).ok().context(DAMAGED)?;
        let version = stored.get("version").and_then(Value::as_u64).context(DAMAGED)?;
        ensure!(version <= VERSION, "the cluster's keys were written by a newer cloudup");
        serde_json::from_value(stored).ok().context(DAMAGED)
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(serde_json::to_vec_pretty(self)?)
    }

    /// The certificate authorities, by their names in kubeadm's folder.
    pub fn authorities(&self) -> [(&'static str, &Rotating<Authority>); 3] {
        [("ca", &self.kubernetes), ("front-proxy-ca", &self.front_proxy), ("etcd/ca", &self.etcd)]
    }

    /// Changes whenever [`Self::control_plane_files`] does.
    pub fn control_plane_revision(&self) -> u32 {
        let authorities: u32 = self.authorities().iter().map(|(_, keys)| keys.revision).sum();
        authorities + self.service_account.revision
    }

    /// What a control-plane machine needs, by path under `/etc/kubernetes/pki`.
    pub fn control_plane_files(&self) -> BTreeMap<String, String> {
        let accounts = &self.service_account;
        let mut files = BTreeMap::from([
            // The controller manager refuses to sign with a bundle.
            ("signer.crt".to_owned(), self.kubernetes.primary.certificate.clone()),
            ("sa.key".to_owned(), accounts.primary.private.clone()),
            ("sa.pub".to_owned(), accounts.trusted().map(|key| key.public.as_str()).collect()),
            ("encryption.json".to_owned(), self.encryption_configuration().to_string()),
        ]);
        for (name, authority) in self.authorities() {
            files.insert(format!("{name}.crt"), authority.bundle());
            files.insert(format!("{name}.key"), authority.primary.key.clone());
        }
        files
    }

    fn encryption_configuration(&self) -> Value {
        let secretbox = json!({"secretbox": {"keys": [{"name": "1", "secret": self.encryption}]}});
        json!({
            "apiVersion": "apiserver.config.k8s.io/v1",
            "kind": "EncryptionConfiguration",
            "resources": [{"resources": ["secrets"], "providers": [secretbox]}],
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_staged_authority_is_trusted_but_does_not_sign() {
        let now = Timestamp::UNIX_EPOCH;
        let mut keyring = Keyring::generate(now).unwrap();
        let before = keyring.control_plane_files();
        keyring.kubernetes.stage(Authority::generate("kubernetes", now).unwrap());
        let keyring = Keyring::from_bytes(&keyring.to_bytes().unwrap()).unwrap();
        let after = keyring.control_plane_files();
        assert_eq!(after["ca.crt"].matches("BEGIN CERTIFICATE").count(), 2);
        assert_eq!(after["signer.crt"], before["ca.crt"]);
        assert_eq!(after["ca.key"], before["ca.key"]);
        assert_eq!(keyring.control_plane_revision(), 1);
    }

    #[test]
    fn unreadable_keys_are_refused_without_being_quoted() {
        let error =
            |text: &str| format!("{:#}", Keyring::from_bytes(text.as_bytes()).err().unwrap());
        assert!(error(r#"{"version": 2}"#).contains("newer cloudup"));
        assert!(!error(r#"{"version": 1, "ssh": "hunter2"}"#).contains("hunter2"));
    }
}
