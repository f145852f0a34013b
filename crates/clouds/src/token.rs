//! Bearer tokens, kept until they expire or are rejected.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;

use crate::{Class, Error, Result};

/// A token is renewed this long before it expires.
const MARGIN: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct Token {
    pub value: SecretString,
    /// `None` keeps the token until the cloud rejects it.
    pub lifetime: Option<Duration>,
}

/// One way to log in. It need not cache: [`crate::Http`] asks again only when the token is about
/// to expire or has been answered with 401.
#[async_trait]
pub trait TokenSource: Send + Sync {
    /// An [`Error`] among the causes decides whether the login is tried again.
    async fn fetch(&self) -> anyhow::Result<Token>;
}

pub struct StaticToken(SecretString);

impl StaticToken {
    pub fn new(token: &str) -> Self {
        Self(token.trim().into())
    }
}

#[async_trait]
impl TokenSource for StaticToken {
    async fn fetch(&self) -> anyhow::Result<Token> {
        Ok(Token { value: self.0.clone(), lifetime: None })
    }
}

pub struct Tokens {
    source: Arc<dyn TokenSource>,
    // The wall clock, because it keeps running while a laptop sleeps.
    cached: Mutex<Option<(SecretString, Timestamp)>>,
}

impl Tokens {
    pub fn new(source: Arc<dyn TokenSource>) -> Self {
        Self { source, cached: Mutex::default() }
    }

    /// The lock is held over the login, so that parallel requests cause only one.
    pub async fn get(&self, rejected: Option<&SecretString>) -> Result<SecretString> {
        let mut cached = self.cached.lock().await;
        if let Some((token, renew_at)) = cached.as_ref()
            && Timestamp::now() < *renew_at
            && rejected.is_none_or(|rejected| rejected.expose_secret() != token.expose_secret())
        {
            return Ok(token.clone());
        }
        let fetched = self.source.fetch().await;
        let Token { value, lifetime } =
            fetched.map_err(|error| login_failure(&error, cached.is_some()))?;
        let usable = lifetime.map(|lifetime| lifetime.saturating_sub(MARGIN).max(lifetime / 2));
        let renew_at = usable.and_then(|usable| Timestamp::now().checked_add(usable).ok());
        *cached = Some((value.clone(), renew_at.unwrap_or(Timestamp::MAX)));
        Ok(value)
    }
}

fn login_failure(error: &anyhow::Error, is_renewal: bool) -> Error {
    // A login that has worked and now gets no answer has met an outage, and not a wrong address.
    let is_outage = is_renewal && error.chain().any(|cause| cause.is::<reqwest::Error>());
    let class = match crate::class_of(error) {
        // The request itself was never sent, so it is safe to repeat.
        Some(Class::Transient | Class::Busy | Class::Throttled) => Class::Busy,
        None if is_outage => Class::Busy,
        _ => Class::Unauthenticated,
    };
    Error::new(class, "", format!("{error:#}"))
}

#[cfg(test)]
mod tests {
    use std::{collections::VecDeque, sync::Mutex};

    use super::*;

    struct Scripted(Mutex<VecDeque<anyhow::Result<Token>>>);

    #[async_trait]
    impl TokenSource for Scripted {
        async fn fetch(&self) -> anyhow::Result<Token> {
            self.0.lock().unwrap().pop_front().unwrap()
        }
    }

    fn tokens(script: impl Into<VecDeque<anyhow::Result<Token>>>) -> Tokens {
        Tokens::new(Arc::new(Scripted(Mutex::new(script.into()))))
    }

    fn token(value: &str, seconds: u64) -> Token {
        Token { value: value.into(), lifetime: Some(Duration::from_secs(seconds)) }
    }

    #[tokio::test]
    async fn a_token_is_kept_until_it_expires_or_is_rejected() {
        let tokens = tokens([token("spent", 0), token("a", 3600), token("b", 3600)].map(Ok));
        for (rejected, expected) in
            [(None, "spent"), (None, "a"), (None, "a"), (Some("a"), "b"), (Some("a"), "b")]
        {
            let token = tokens.get(rejected.map(SecretString::from).as_ref()).await.unwrap();
            assert_eq!(token.expose_secret(), expected);
        }
    }

    #[tokio::test]
    async fn a_login_that_gets_no_answer_is_tried_again_only_if_it_has_worked() {
        let unanswered = || {
            let client = reqwest::Client::builder().tls_certs_only([]).build().unwrap();
            Err(anyhow::Error::new(client.get("no URL").build().unwrap_err()).context("login"))
        };
        let revoked = Err(anyhow::anyhow!("revoked"));
        let tokens = tokens([unanswered(), Ok(token("spent", 0)), unanswered(), revoked]);
        let (lasting, passing) = (Some(Class::Unauthenticated), Some(Class::Busy));
        for expected in [lasting, None, passing, lasting] {
            assert_eq!(tokens.get(None).await.err().map(|error| error.class), expected);
        }
    }
}
