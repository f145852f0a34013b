//! Kubernetes bootstrap tokens.
//!
//! Tokens are derived, not stored, so a machine made by one run can be admitted by a later one.

use anyhow::Result;
use aws_lc_rs::hmac;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct JoinKey(String);

pub struct JoinToken {
    /// The public half, which names the token's Secret.
    pub id: String,
    pub secret: String,
}

impl JoinKey {
    pub fn generate() -> Result<Self> {
        Ok(Self(hex::encode(crate::random::<32>()?)))
    }

    /// The token of machines that their cloud starts by itself.
    pub fn lasting(&self) -> JoinToken {
        self.derive("lasting")
    }

    pub fn for_machine(&self, name: &str) -> JoinToken {
        self.derive(&format!("machine/{name}"))
    }

    fn derive(&self, purpose: &str) -> JoinToken {
        let key = hmac::Key::new(hmac::HMAC_SHA256, self.0.as_bytes());
        let tag = hmac::sign(&key, purpose.as_bytes());
        let mut letters =
            tag.as_ref().iter().filter_map(|b| char::from_digit(u32::from(b % 36), 36));
        JoinToken { id: letters.by_ref().take(6).collect(), secret: letters.take(16).collect() }
    }
}

impl JoinToken {
    pub const LENGTH: usize = 23;

    pub fn expose(&self) -> String {
        format!("{}.{}", self.id, self.secret)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_are_stable_and_differ_by_machine_and_key() {
        let key = JoinKey::generate().unwrap();
        let token = key.for_machine("a").expose();
        assert_eq!(token.len(), JoinToken::LENGTH);
        assert_eq!(token, key.for_machine("a").expose());
        assert_ne!(token, key.for_machine("b").expose());
        assert_ne!(token, JoinKey::generate().unwrap().for_machine("a").expose());
        assert_ne!(key.lasting().expose(), key.for_machine("lasting").expose());
    }
}
