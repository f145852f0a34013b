use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::SecretSlice;
use serde::{Deserialize, Serialize};

use crate::encryption::{self, Keys, Recipients};

/// Values are encrypted one by one, so names can be listed and values added without a key.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SecretsFile {
    /// Kept here so that a colleague who has not named them cannot write in the clear.
    pub recipients: Recipients,
    pub values: BTreeMap<String, String>,
}

impl SecretsFile {
    pub fn insert(&mut self, name: &str, value: &[u8]) -> Result<()> {
        self.values.insert(
            name.to_owned(),
            BASE64_STANDARD.encode(encryption::encrypt(&self.recipients, value)?),
        );
        Ok(())
    }
}

/// A cluster's secrets, as they were when read.
#[derive(Clone, Default)]
pub struct Secrets {
    pub(crate) file: SecretsFile,
    pub(crate) keys: Arc<Keys>,
}

impl Secrets {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.file.values.keys().map(String::as_str)
    }

    pub fn contains(&self, name: &str) -> bool {
        self.file.values.contains_key(name)
    }

    /// Fails if the secret is encrypted and no key for it was given.
    pub fn get(&self, name: &str) -> Result<Option<SecretSlice<u8>>> {
        let Some(text) = self.file.values.get(name) else { return Ok(None) };
        let stored = BASE64_STANDARD.decode(text).ok().context("it is damaged");
        let plain = stored.and_then(|stored| encryption::reveal(&self.keys, &stored));
        Ok(Some(plain.with_context(|| format!("cannot read the secret {name:?}"))?.into()))
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.names()).finish()
    }
}
