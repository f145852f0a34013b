//! Requests and replies.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderMap, Method};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::memory::Share;
use crate::{Error, Limiter, Result};

#[derive(Clone)]
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: Vec<(&'static str, String)>,
    pub body: Option<Bytes>,
    pub timeout: Duration,
    /// Whether sending it twice does no harm. Starts false for POST and true otherwise.
    pub repeatable: bool,
    pub limiter: Option<Limiter>,
    /// The query carries a signature, and is kept out of logs.
    pub signed: bool,
    /// The server holds it open, so it must not keep other requests waiting. The caller bounds
    /// how many there are.
    pub long_poll: bool,
}

impl Request {
    pub fn new(method: Method, url: Url) -> Self {
        Self {
            repeatable: method != Method::POST,
            method,
            url,
            headers: Vec::new(),
            body: None,
            timeout: Duration::from_secs(60),
            limiter: None,
            signed: false,
            long_poll: false,
        }
    }

    /// A request for `path` below `base`. Each segment is escaped, so none can add a query.
    pub fn to(method: Method, base: &Url, path: &str) -> Self {
        let mut url = base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path.split('/').filter(|part| !part.is_empty()));
        }
        Self::new(method, url)
    }

    #[must_use]
    pub fn query(mut self, name: &str, value: &str) -> Self {
        self.url.query_pairs_mut().append_pair(name, value);
        self
    }

    #[must_use]
    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    #[must_use]
    pub fn json(self, body: &Value) -> Self {
        Self { body: Some(body.to_string().into()), ..self }
            .header("content-type", "application/json")
    }

    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    #[must_use]
    pub fn repeatable(self) -> Self {
        Self { repeatable: true, ..self }
    }

    #[must_use]
    pub fn limited_by(self, limiter: Limiter) -> Self {
        Self { limiter: Some(limiter), ..self }
    }

    pub(super) fn summary(&self) -> String {
        format!("{} {}", self.method, self.url.path())
    }
}

#[derive(Clone, Default)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// The method and path that were asked for.
    pub request: String,
    pub(crate) share: Arc<Share>,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn retry_after(&self) -> Option<Duration> {
        self.header("retry-after")?.trim().parse().ok().map(Duration::from_secs)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(|error| Error {
            request: self.request.clone(),
            ..Error::permanent(format!("the reply is not what the API documents: {error}"))
        })
    }
}
