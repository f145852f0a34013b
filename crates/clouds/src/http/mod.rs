//! The one place where requests to a cloud are sent.

mod memory;
mod message;
mod reached;

use std::{sync::Arc, time::Duration};

use bytes::BytesMut;
use futures::{FutureExt, future::BoxFuture};
use reqwest::{Client, ClientBuilder, NoProxy, Proxy, redirect};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use tokio::sync::{OnceCell, Semaphore};

use self::memory::{Memory, Share};
pub use self::message::{Reply, Request};
pub(crate) use self::{memory::Pages, reached::Reached};
use crate::{
    Backoff, Class, Environment, Error, Limiters, Result, TokenSource, limiter::Attempt, retry,
    token::Tokens,
};

/// Over HTTP/1 each request takes a file descriptor, of which a process often has only 1,024.
const MOST_IN_FLIGHT: usize = 128;
/// The token that another request fetched may itself be old by the time that this one is resent.
const MOST_RENEWALS: usize = 8;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// An endpoint that has never answered is usually a wrong one, so it gets little patience.
const CONNECT_PATIENCE: Duration = Duration::from_secs(3);

/// How a cloud words its errors.
pub trait Dialect: Send + Sync {
    /// Reads a reply whose status is not 2xx; its body may not be JSON. [`Http`] fills in the
    /// status, the request and `Retry-After`.
    fn error(&self, request: &Request, reply: &Reply) -> Error;
}

/// Sends requests with a bearer token, and repeats them as their errors allow. Clones share
/// their connections and token.
#[derive(Clone)]
pub struct Http(Arc<Shared>);

struct Shared {
    environment: Environment,
    dialect: Box<dyn Dialect>,
    tokens: Tokens,
    in_flight: Semaphore,
    memory: Memory,
    reached: Reached,
    secure: OnceCell<Erased>,
    plain: OnceCell<Erased>,
}

/// Otherwise the compiler walks all of reqwest's types again for each task's `Send` check.
type Erased = Box<dyn AsRef<Client> + Send + Sync>;

impl Http {
    pub fn new(
        environment: &Environment,
        limiters: &Limiters,
        tokens: Arc<dyn TokenSource>,
        dialect: impl Dialect + 'static,
    ) -> Self {
        Self(Arc::new(Shared {
            environment: environment.clone(),
            dialect: Box::new(dialect),
            tokens: Tokens::new(tokens),
            in_flight: Semaphore::new(MOST_IN_FLIGHT),
            memory: Memory::default(),
            reached: limiters.reached.clone(),
            secure: OnceCell::new(),
            plain: OnceCell::new(),
        }))
    }

    /// Gives a 2xx reply. The error is [`Class::Transient`] only for a request that is not
    /// repeatable: it may have been carried out, so look before sending it again.
    // Boxed, or every task's future would contain this one, in memory and for the compiler.
    pub fn send<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Reply>> {
        Box::pin(async move {
            let mut attempt = Attempt { is_repeat: false, is_long_poll: request.long_poll };
            let once = || {
                let sending = self.paced(request, attempt);
                attempt.is_repeat = true;
                sending.map(|result| match result {
                    Err(error) if error.class == Class::Transient && !request.repeatable => {
                        Ok(Err(error))
                    }
                    result => result.map(Ok),
                })
            };
            retry(once).await?
        })
    }

    pub async fn json<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        self.send(request).await?.json()
    }

    async fn paced(&self, request: &Request, attempt: Attempt) -> Result<Reply> {
        // Boxed only once its turn has come, since thousands may be waiting.
        let sending = async { self.authenticated(request).boxed().await };
        match &request.limiter {
            Some(limiter) => limiter.pace(attempt, sending).await,
            None => sending.await,
        }
    }

    async fn authenticated(&self, request: &Request) -> Result<Reply> {
        let mut token = self.0.tokens.get(None).await?;
        let mut reply = self.exchange(request, &token).await?;
        for _ in 0..MOST_RENEWALS {
            if reply.status != 401 {
                break;
            }
            let fresh = self.0.tokens.get(Some(&token)).await?;
            if fresh.expose_secret() == token.expose_secret() {
                break;
            }
            token = fresh;
            reply = self.exchange(request, &token).await?;
        }
        if (200..300).contains(&reply.status) {
            Ok(reply)
        } else {
            // A proxy's error page may quote the request's headers.
            let bearer = format!("Bearer {}", token.expose_secret());
            reply.body = reply.text().replace(&bearer, "Bearer (hidden)").into();
            Err(self.refusal(request, reply))
        }
    }

    fn refusal(&self, request: &Request, reply: Reply) -> Error {
        let error = self.0.dialect.error(request, &reply);
        // Some clouds send the header with every reply, where it means nothing.
        let asked = reply.retry_after().filter(|_| matches!(reply.status, 429 | 503));
        let retry_after = error.retry_after.or(asked);
        Error { status: Some(reply.status), request: reply.request, retry_after, ..error }
    }

    async fn exchange(&self, request: &Request, token: &SecretString) -> Result<Reply> {
        let client = self.client(request).await?;
        let _permit = if request.long_poll { None } else { self.0.in_flight.acquire().await.ok() };
        let mut backoff = Backoff::up_to(CONNECT_PATIENCE);
        let response = loop {
            match prepare(client, request, token).send().await {
                // Nothing was sent, so even a request that is not repeatable can wait this out.
                Err(error) if error.is_connect() && self.0.reached.has(&request.url) => {
                    return Err(broken(request, error).in_class(Class::Busy));
                }
                Err(error) if error.is_connect() && backoff.elapsed() < CONNECT_PATIENCE => {
                    backoff.pause().await;
                }
                result => break result.map_err(|error| broken(request, error))?,
            }
        };
        self.0.reached.add(&request.url);
        let shown = if request.signed { request.url.path() } else { request.url.as_str() };
        tracing::debug!("{} {shown}: {}", request.method, response.status());
        read(request, response, Share::of(&self.0.memory)).await
    }

    /// Plain HTTP has its own client, because loading the system's certificates is slow.
    async fn client(&self, request: &Request) -> Result<&Client> {
        let secure = request.url.scheme() == "https";
        let build = || async {
            let builder = builder(&self.0.environment)?;
            let client = finish(if secure { builder } else { builder.tls_certs_only([]) })?;
            Ok::<Erased, Error>(Box::new(Box::new(client)))
        };
        let cell = if secure { &self.0.secure } else { &self.0.plain };
        Ok((**cell.get_or_try_init(build).await?).as_ref())
    }
}

/// A client with the same proxy and redirect rules, for logins.
pub fn http_client(environment: &Environment) -> Result<Client> {
    finish(builder(environment)?.timeout(Duration::from_secs(30)))
}

fn builder(environment: &Environment) -> Result<ClientBuilder> {
    let builder = Client::builder()
        .user_agent(concat!("cloudup/", env!("CARGO_PKG_VERSION"), " (gzip)"))
        .connect_timeout(CONNECT_TIMEOUT)
        .redirect(redirect::Policy::none())
        .no_proxy();
    let Some(address) = environment.first(&["HTTPS_PROXY", "https_proxy"]) else {
        return Ok(builder);
    };
    let proxy = Proxy::https(address).map_err(|_| Error::permanent("HTTPS_PROXY is not a URL"))?;
    let exceptions = environment.first(&["NO_PROXY", "no_proxy"]).and_then(NoProxy::from_string);
    Ok(builder.proxy(proxy.no_proxy(exceptions)))
}

fn finish(builder: ClientBuilder) -> Result<Client> {
    let explain = |error| format!("cannot set up HTTPS: {:#}", anyhow::Error::new(error));
    builder.build().map_err(|error| Error::permanent(explain(error)))
}

fn prepare(client: &Client, request: &Request, token: &SecretString) -> reqwest::RequestBuilder {
    let mut builder = client
        .request(request.method.clone(), request.url.clone())
        .timeout(request.timeout)
        .bearer_auth(token.expose_secret());
    for (name, value) in &request.headers {
        builder = builder.header(*name, value);
    }
    match &request.body {
        Some(body) => builder.body(body.clone()),
        // Google answers 411 to a POST that states no length.
        None if request.method == http::Method::POST => builder.header("content-length", "0"),
        None => builder,
    }
}

async fn read(
    request: &Request,
    mut response: reqwest::Response,
    mut share: Share,
) -> Result<Reply> {
    let mut body = BytesMut::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| broken(request, error))? {
        share.grow(&chunk).map_err(|error| Error { request: request.summary(), ..error })?;
        body.extend_from_slice(&chunk);
    }
    Ok(Reply {
        status: response.status().as_u16(),
        headers: std::mem::take(response.headers_mut()),
        body: body.freeze(),
        share: share.into(),
        request: request.summary(),
    })
}

fn broken(request: &Request, error: reqwest::Error) -> Error {
    let unsent = error.is_connect() || error.is_builder();
    let class = if unsent { Class::Permanent } else { Class::Transient };
    let origin = request.url.origin().ascii_serialization();
    let cause = anyhow::Error::new(error.without_url());
    let message = format!("no answer from {origin}: {}", cause.root_cause());
    Error { request: request.summary(), ..Error::new(class, "", message) }
}
