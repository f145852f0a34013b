//! The versioned JSON envelope of every stored file.

use anyhow::{Result, anyhow};
use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Error;

/// Covers the ledger too. Raise it when an older cloudup would do harm by dropping a new field.
pub const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<T> {
    format_version: u32,
    #[serde(flatten)]
    body: T,
}

#[derive(Deserialize)]
struct AnyBody {}

pub fn encode<T: Serialize>(body: &T) -> Result<Bytes> {
    Ok(serde_json::to_vec_pretty(&Envelope { format_version: FORMAT_VERSION, body })?.into())
}

pub fn decode<T: DeserializeOwned>(file: &str, bytes: &[u8]) -> Result<T> {
    // serde's message quotes the value that it met, which may be a secret.
    let damaged = |error: serde_json::Error| {
        anyhow!(
            "{file} is damaged at line {}\nhelp: restore it from a copy, or see \"If the store is lost\" in docs/state.md",
            error.line()
        )
    };
    let found = serde_json::from_slice::<Envelope<AnyBody>>(bytes).map_err(damaged)?.format_version;
    if found > FORMAT_VERSION {
        return Err(Error::NewerFormat { file: file.to_owned(), found }.into());
    }
    serde_json::from_slice(bytes).map_err(damaged)
}
