//! The holes in user data that the keyring fills.
//!
//! A name carries its key's revision, so that rotating a key changes the user data that uses it.

use anyhow::{Result, bail};
use base64::{Engine, prelude::BASE64_STANDARD};
use cloudup_engine::Text;
use cloudup_pki::{JoinToken, Keyring};

use super::Revisions;

/// Two certificates, as during a rotation, in base64.
const AUTHORITIES_LENGTH: usize = 1900;
const SSH_KEY_LENGTH: usize = 81;

/// The certificates that machines trust the API server by, in base64.
pub fn authorities(revisions: Revisions) -> Text {
    Text::secret(format!("authorities/{}", revisions.authority), AUTHORITIES_LENGTH)
}

pub fn ssh_public_key() -> Text {
    Text::secret("ssh-public-key", SSH_KEY_LENGTH)
}

pub fn lasting_token(revisions: Revisions) -> Text {
    Text::secret(format!("join-token/{}", revisions.join), JoinToken::LENGTH)
}

pub fn machine_token(machine: &str) -> Text {
    Text::secret(format!("machine-token/{machine}"), JoinToken::LENGTH)
}

pub fn reveal(keyring: &Keyring, name: &str) -> Result<String> {
    Ok(match name.split_once('/').unwrap_or((name, "")) {
        ("authorities", _) => BASE64_STANDARD.encode(keyring.kubernetes.bundle()),
        ("ssh-public-key", _) => keyring.ssh.public.clone(),
        ("join-token", _) => keyring.join.primary.lasting().expose(),
        ("machine-token", machine) => keyring.join.primary.for_machine(machine).expose(),
        _ => bail!("there is no secret named {name}"),
    })
}

#[cfg(test)]
mod tests {
    use cloudup_engine::Part;
    use cloudup_pki::Authority;

    use super::*;

    #[test]
    fn every_secret_fits_its_hole_during_a_rotation() {
        let now = jiff::Timestamp::now();
        let mut keyring = Keyring::generate(now).unwrap();
        keyring.kubernetes.stage(Authority::generate("kubernetes", now).unwrap());
        let at = Revisions::of(&keyring);
        for text in [authorities(at), ssh_public_key(), lasting_token(at), machine_token("a")] {
            let [Part::Secret { name, max_len }] = text.parts() else { panic!("not a secret") };
            assert!(reveal(&keyring, name).unwrap().len() <= *max_len, "{name}");
        }
    }
}
