//! The client for Linode's API.

mod errors;
mod login;
pub(crate) mod pace;
pub mod wire;

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use url::Url;

pub use self::errors::Errors;
use self::pace::{Pacer, Pacers, TokenDigest};
use crate::{
    Class, Environment, Error, Http, Limiters, Reply, Request, Result, StaticToken, http::Pages,
    optional, poll, retry,
};

const LARGEST_PAGE: &str = "500";
const MOST_PAGES: u32 = 200;
/// A page of machines counts as about 5 MB while it arrives.
const PAGES_AT_ONCE: usize = 4;
/// How long a list may take to show what was just made.
const LIST_LAG: Duration = Duration::from_secs(10);
/// How long to wait before looking for what a lost reply may have made.
const SETTLING: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Client {
    http: Http,
    base: Url,
    pacers: Arc<Pacers>,
    token: TokenDigest,
    customer: Arc<OnceLock<String>>,
}

#[derive(Deserialize)]
struct Page<T> {
    data: Vec<T>,
}

#[derive(Deserialize)]
struct Extent {
    pages: u32,
    results: u64,
}

impl Client {
    pub fn new(environment: &Environment, limiters: &Limiters) -> anyhow::Result<Self> {
        let login = login::find(environment)?;
        let http =
            Http::new(environment, limiters, Arc::new(StaticToken::new(&login.token)), Errors);
        let (pacers, token) = (limiters.linode.clone(), TokenDigest::of(&login.token));
        Ok(Self { http, base: login.base, pacers, token, customer: Arc::default() })
    }

    /// The id of the token's account, once its machines have been listed.
    pub fn customer(&self) -> Option<&str> {
        self.customer.get().map(String::as_str)
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.send(&self.request(Method::GET, path)).await?.json()
    }

    /// Some lists ignore a filter and all ignore its case, so callers check what comes back.
    pub async fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        filter: Option<&Value>,
    ) -> Result<Vec<T>> {
        retry(|| self.pages(path, filter)).await
    }

    async fn pages<T: DeserializeOwned>(
        &self,
        path: &str,
        filter: Option<&Value>,
    ) -> Result<Vec<T>> {
        let page = |number: u32| async move {
            let mut request = self.request(Method::GET, path);
            request = request.query("page", &number.to_string()).query("page_size", LARGEST_PAGE);
            if let Some(filter) = filter {
                request = request.header("x-filter", filter.to_string());
            }
            self.send(&request).await
        };
        let first = page(1).await?;
        // Not from the public lists, which need no token.
        if let ("linode/instances", Some(id)) = (path, first.header("x-customer-uuid")) {
            self.customer.get_or_init(|| id.to_owned());
        }
        let extent: Extent = first.json()?;
        if extent.pages > MOST_PAGES {
            return Err(Error::permanent(format!(
                "the list of {path} has over {MOST_PAGES} pages"
            )));
        }
        let mut pages = Pages::default();
        pages.keep(first, None)?;
        let mut rest = stream::iter(2..=extent.pages).map(page).buffered(PAGES_AT_ONCE);
        while let Some(reply) = rest.try_next().await? {
            // Pages are cut by position, so a deletion between two of them would hide an item.
            if reply.json::<Extent>()?.results != extent.results {
                return Err(Error::new(
                    Class::Busy,
                    "",
                    format!("{path} changed while it was listed"),
                ));
            }
            pages.keep(reply, None)?;
        }
        let mut all = Vec::new();
        for page in pages.parse::<Page<T>>() {
            all.extend(page?.data);
        }
        Ok(all)
    }

    /// Adds to the collection at `path`, once. Linode has no request ids, so after a lost reply
    /// this lists the collection and takes what `is_it` accepts.
    pub async fn create<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &Value,
        filter: Option<&Value>,
        is_it: impl Fn(&T) -> bool,
    ) -> Result<T> {
        let request = self.request(Method::POST, path).json(body);
        let look = || async { Ok(self.list(path, filter).await?.into_iter().find(&is_it)) };
        retry(|| async {
            let error = match self.send(&request).await {
                Ok(reply) => return reply.json(),
                Err(error) => error,
            };
            let made = match error.class {
                Class::Transient => {
                    tokio::time::sleep(SETTLING).await;
                    look().await?
                }
                // An earlier attempt may have made it, and not be listed yet.
                Class::Exists => poll(path, LIST_LAG, look).await.ok(),
                _ => None,
            };
            made.ok_or(error)
        })
        .await
    }

    /// An action that fails when it is repeated. After a lost reply, `is_done` says whether the
    /// resource at `path` shows its effect.
    pub async fn act<T: DeserializeOwned>(
        &self,
        path: &str,
        action: &str,
        body: &Value,
        is_done: impl Fn(&T) -> bool,
    ) -> Result<()> {
        let request = self.request(Method::POST, &format!("{path}/{action}")).json(body);
        retry(|| async {
            match self.send(&request).await {
                Err(error) if !is_done(&self.get(path).await?) => Err(error),
                _ => Ok(()),
            }
        })
        .await
    }

    pub async fn put(&self, path: &str, body: &Value) -> Result<()> {
        self.send(&self.request(Method::PUT, path).json(body)).await.map(drop)
    }

    /// What is already gone counts as deleted.
    pub async fn delete(&self, path: &str) -> Result<()> {
        optional(self.send(&self.request(Method::DELETE, path)).await).map(drop)
    }

    fn request(&self, method: Method, path: &str) -> Request {
        Request::to(method, &self.base, path)
    }

    fn pacer(&self, request: &Request) -> Arc<Pacer> {
        self.pacers.of(&self.token, request)
    }

    async fn send(&self, request: &Request) -> Result<Reply> {
        let pacer = self.pacer(request);
        let turn = pacer.turn().await;
        self.http.send(request).await.inspect(|reply| turn.answered(reply))
    }
}
