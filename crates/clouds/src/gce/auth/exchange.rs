//! Logins that trade one credential for a token in a single request.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use gcp_auth::CustomServiceAccount;
use http::Method;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::SCOPE;
use crate::{
    Class, Environment, Error, Http, Limiters, Request, Token, TokenSource,
    gce::{errors::Google, text},
    http_client,
};

/// The longest that Google accepts is an hour.
const ASSERTION_SECONDS: i64 = 3595;

/// gcp_auth only signs: its own client would ignore `HTTPS_PROXY` and drop Google's reason.
pub struct ServiceAccountKey {
    key: CustomServiceAccount,
    email: String,
    key_id: String,
    token_uri: String,
    client: reqwest::Client,
}

impl ServiceAccountKey {
    pub fn new(environment: &Environment, file: &Value) -> Result<Self> {
        Ok(Self {
            key: CustomServiceAccount::from_json(&file.to_string())?,
            email: text(&file["client_email"]).to_owned(),
            key_id: text(&file["private_key_id"]).to_owned(),
            token_uri: text(&file["token_uri"]).to_owned(),
            client: http_client(environment)?,
        })
    }

    fn assertion(&self) -> Result<String> {
        let now = Timestamp::now().as_second();
        let header = json!({"alg": "RS256", "typ": "JWT", "kid": self.key_id});
        let claims = json!({
            "iss": self.email, "aud": self.token_uri, "scope": SCOPE,
            "iat": now, "exp": now + ASSERTION_SECONDS,
        });
        let signed =
            [header, claims].map(|it| BASE64_URL_SAFE_NO_PAD.encode(it.to_string())).join(".");
        let signature = self.key.signer().sign(signed.as_bytes())?;
        Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }
}

#[async_trait]
impl TokenSource for ServiceAccountKey {
    async fn fetch(&self) -> Result<Token> {
        let grant = "urn:ietf:params:oauth:grant-type:jwt-bearer";
        let form = [("grant_type", grant), ("assertion", &self.assertion()?)];
        let failed = || format!("cannot log in as {}", self.email);
        let reply =
            self.client.post(&self.token_uri).form(&form).send().await.with_context(failed)?;
        let status = reply.status();
        let body: Value = reply.json().await.unwrap_or_default();
        let Some(token) = body["access_token"].as_str() else {
            let passes = status.is_server_error() || status.as_u16() == 429;
            let class = if passes { Class::Transient } else { Class::Unauthenticated };
            let reason = body["error_description"].as_str().unwrap_or(status.as_str());
            return Err(Error::new(class, text(&body["error"]), reason)).with_context(failed);
        };
        let lifetime = body["expires_in"].as_u64().map(Duration::from_secs);
        Ok(Token { value: token.into(), lifetime })
    }
}

pub struct Impersonation {
    http: Http,
    request: Request,
    account: String,
}

impl Impersonation {
    pub fn new(
        environment: &Environment,
        own: Arc<dyn TokenSource>,
        account: &str,
    ) -> Result<Self> {
        let base = environment.endpoint(
            "GOOGLE_IAM_CREDENTIALS_CUSTOM_ENDPOINT",
            "https://iamcredentials.googleapis.com/v1/",
        )?;
        let path = format!("projects/-/serviceAccounts/{account}:generateAccessToken");
        let request = Request::to(Method::POST, &base, &path).json(&json!({"scope": [SCOPE]}));
        let http = Http::new(environment, &Limiters::default(), own, Google);
        Ok(Self { http, request: request.repeatable(), account: account.to_owned() })
    }
}

#[async_trait]
impl TokenSource for Impersonation {
    async fn fetch(&self) -> Result<Token> {
        let failed = || format!("cannot impersonate {}", self.account);
        let reply: Value = self.http.json(&self.request).await.with_context(failed)?;
        let token = reply["accessToken"].as_str().with_context(failed)?;
        let expiry = text(&reply["expireTime"]).parse::<Timestamp>().ok();
        let lifetime = expiry.and_then(|at| at.duration_since(Timestamp::now()).try_into().ok());
        Ok(Token { value: token.into(), lifetime })
    }
}
