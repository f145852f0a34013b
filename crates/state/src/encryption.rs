//! Encryption of secrets and backups to age recipients.

use std::collections::BTreeSet;
use std::io::{Read, Write};

use anyhow::{Context, Result, anyhow, ensure};
use secrecy::{ExposeSecret, SecretString};

use crate::Access;

pub type Recipients = BTreeSet<String>;

#[derive(Default)]
pub struct Keys {
    /// When there are none, a cluster keeps the recipients that it has.
    pub recipients: Recipients,
    identities: Option<SecretString>,
    identity_file: Option<String>,
}

impl Keys {
    pub fn new(access: &Access) -> Result<Self> {
        let listed = access.get("CLOUDUP_AGE_RECIPIENTS").unwrap_or_default();
        let recipients = listed.replace(',', " ").split_whitespace().map(str::to_owned).collect();
        encrypt(&recipients, b"").context("cannot use CLOUDUP_AGE_RECIPIENTS")?;
        Ok(Self {
            recipients,
            identities: access.get("CLOUDUP_AGE_KEY").map(SecretString::from),
            identity_file: access.get("CLOUDUP_AGE_KEY_FILE").map(str::to_owned),
        })
    }

    fn decrypt(&self, sealed: &[u8]) -> Result<Vec<u8>> {
        let identities = self.identities()?;
        let mut plain = Vec::new();
        age::Decryptor::new_buffered(sealed)?
            .decrypt(identities.iter().map(|identity| identity.as_ref() as &dyn age::Identity))
            .context("it is encrypted, and not to the age key that was given")?
            .read_to_end(&mut plain)?;
        Ok(plain)
    }

    fn identities(&self) -> Result<Vec<Box<dyn age::Identity + Send + Sync>>> {
        let file = match (&self.identities, &self.identity_file) {
            (Some(text), _) => age::IdentityFile::from_buffer(text.expose_secret().as_bytes())
                .context("cannot use CLOUDUP_AGE_KEY")?,
            // Opened here so that the error cannot quote a key pasted in place of a path.
            (None, Some(path)) => std::fs::read(path)
                .and_then(|bytes| age::IdentityFile::from_buffer(bytes.as_slice()))
                .context("cannot use CLOUDUP_AGE_KEY_FILE")?,
            (None, None) => {
                anyhow::bail!("it is encrypted\nhelp: set CLOUDUP_AGE_KEY_FILE or CLOUDUP_AGE_KEY")
            }
        };
        Ok(file.into_identities()?)
    }
}

#[expect(deprecated, reason = "X25519 is the kind of key that age-keygen makes by default")]
fn recipient(text: &str) -> Result<Box<dyn age::Recipient>> {
    if let Ok(key) = text.parse::<age::pq::Recipient>() {
        return Ok(Box::new(key));
    }
    // The text is not repeated, in case it is the private half.
    let key: age::x25519::Recipient =
        text.parse().map_err(|_| anyhow!("every recipient must be a public key, `age1…`"))?;
    Ok(Box::new(key))
}

fn is_encrypted(bytes: &[u8]) -> bool {
    bytes.starts_with(b"age-encryption.org/")
}

/// With no recipients, the bytes stay as they are.
pub fn encrypt(recipients: &Recipients, plain: &[u8]) -> Result<Vec<u8>> {
    if recipients.is_empty() {
        ensure!(!is_encrypted(plain), "cannot store an age file as it is: decrypt it first");
        return Ok(plain.to_vec());
    }
    let recipients = recipients.iter().map(|text| recipient(text)).collect::<Result<Vec<_>>>()?;
    let encryptor = age::Encryptor::with_recipients(recipients.iter().map(AsRef::as_ref))?;
    let mut writer = encryptor.wrap_output(Vec::new())?;
    writer.write_all(plain)?;
    Ok(writer.finish()?)
}

/// The reverse of [`encrypt`].
pub fn reveal(keys: &Keys, stored: &[u8]) -> Result<Vec<u8>> {
    if is_encrypted(stored) { keys.decrypt(stored) } else { Ok(stored.to_vec()) }
}
