//! The key with which cloudup itself logs in to control-plane machines.

use anyhow::Result;
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use serde::{Deserialize, Serialize};
use ssh_key::{
    LineEnding, PrivateKey,
    private::{Ed25519Keypair, Ed25519PrivateKey},
    public::Ed25519PublicKey,
};

/// Both halves in OpenSSH's formats.
#[derive(Clone, Serialize, Deserialize)]
pub struct SshKey {
    pub private: String,
    pub public: String,
}

impl SshKey {
    pub fn generate() -> Result<Self> {
        let seed = crate::random()?;
        let pair = Ed25519KeyPair::from_seed_unchecked(&seed)?;
        let public = Ed25519PublicKey::try_from(pair.public_key().as_ref())?;
        let private = Ed25519PrivateKey::from_bytes(&seed);
        let key = PrivateKey::from(Ed25519Keypair { public, private });
        Ok(Self {
            private: key.to_openssh(LineEnding::LF)?.to_string(),
            public: key.public_key().to_openssh()?,
        })
    }
}
