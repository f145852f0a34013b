//! Azure Resource Manager.
//!
//! Resources stay JSON values. A PUT replaces the whole resource, so a writer must send back
//! everything that it read, including the fields that it has never heard of.

mod boot_log;
mod errors;
mod id;
mod login;
mod operation;

use std::{sync::Arc, time::Duration};

use http::Method;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use self::login::{Login, NationalCloud};
pub use self::{id::Id, login::storage_login};
use crate::{
    Backoff, Class, Environment, Error, Http, Limiters, Reply, Request, Result, StaticToken,
    TokenSource, http::Pages, poll, retry,
};

const MOST_CONFLICTS: u32 = 20;
const REGISTRATION_LIMIT: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub struct Client {
    http: Http,
    endpoint: Url,
    limiters: Limiters,
    environment: Environment,
}

#[derive(Deserialize)]
struct Page {
    value: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Sequel {
    next_link: Option<String>,
}

impl Client {
    /// Sends no request: the login happens with the first one.
    pub fn new(
        environment: &Environment,
        tenant: Option<&str>,
        limiters: &Limiters,
    ) -> anyhow::Result<Self> {
        let cloud = NationalCloud::chosen(environment)?;
        let tokens: Arc<dyn TokenSource> = match environment.get("AZURE_ACCESS_TOKEN") {
            Some(token) => Arc::new(StaticToken::new(token)),
            None => Arc::new(Login::new(environment, tenant, cloud)),
        };
        Ok(Self {
            http: Http::new(environment, limiters, tokens, errors::Arm),
            endpoint: environment.endpoint("AZURE_RESOURCE_MANAGER_ENDPOINT", cloud.manager)?,
            limiters: limiters.clone(),
            environment: environment.clone(),
        })
    }

    pub async fn get(&self, id: &Id) -> Result<Option<Value>> {
        match self.http.json(&self.request(Method::GET, id)).await {
            Err(error) if errors::is_absence(&error) => Ok(None),
            found => found.map(Some),
        }
    }

    /// Every page of a collection. A collection whose parent does not exist is empty.
    pub async fn list(&self, collection: &Id, query: &[(&str, &str)]) -> Result<Vec<Value>> {
        let first = self.request(Method::GET, collection);
        let first = query.iter().fold(first, |request, (name, value)| request.query(name, value));
        let mut reply = match self.http.send(&first).await {
            Err(error) if errors::is_absence(&error) => return Ok(Vec::new()),
            reply => reply?,
        };
        let mut pages = Pages::default();
        loop {
            let link = reply.json::<Sequel>()?.next_link.filter(|link| !link.is_empty());
            pages.keep(reply, link.as_deref())?;
            let Some(link) = link else { break };
            reply = self.http.send(&self.follow(&link, collection)?).await?;
        }
        let mut all = Vec::new();
        for page in pages.parse::<Page>() {
            all.extend(page?.value);
        }
        Ok(all)
    }

    /// Reads a resource, and writes what `merge` makes of it unless that is `None`. Starts over if
    /// someone else wrote in between. Gives the resource as it is once Azure has finished.
    pub async fn write<F: Future<Output = Result<Option<Value>>>>(
        &self,
        id: &Id,
        merge: impl Fn(Option<Value>) -> F,
    ) -> Result<Option<Value>> {
        let attempt = || async {
            let current = self.get(id).await?;
            let Some(body) = merge(current.clone()).await? else { return Ok(current) };
            let request =
                unless_changed(self.request(Method::PUT, id), current.as_ref()).json(&body);
            match self.perform(&request, id).await? {
                Some(reply) => reply.json().map(Some),
                None => self.get(id).await,
            }
        };
        outlast_conflicts(attempt).await
    }

    /// Reads a resource, and changes only the fields that `change` gives, if it gives any. Starts
    /// over if another write, such as an autoscaler's, comes in between or preempts this one.
    pub async fn patch(&self, id: &Id, change: impl Fn(&Value) -> Option<Value>) -> Result<()> {
        let attempt = || async {
            let current: Value = self.http.json(&self.request(Method::GET, id)).await?;
            let Some(body) = change(&current) else { return Ok(()) };
            let request = unless_changed(self.request(Method::PATCH, id), Some(&current));
            self.perform(&request.json(&body), id).await.map(drop)
        };
        outlast_conflicts(attempt).await
    }

    /// Succeeds if the resource is already gone. Starts over if another write, such as an
    /// autoscaler's, cancels the deletion.
    pub async fn delete(&self, id: &Id) -> Result<()> {
        let request = self.request(Method::DELETE, id);
        match outlast_conflicts(|| self.perform(&request, id)).await {
            Err(error) if errors::is_absence(&error) => Ok(()),
            result => result.map(drop),
        }
    }

    /// Runs an action that does no harm when repeated, and gives its answer if it has one at once.
    pub async fn act(&self, action: &Id, body: Option<&Value>) -> Result<Option<Value>> {
        let request = self.request(Method::POST, action).repeatable();
        let request = body.into_iter().fold(request, Request::json);
        let reply = retry(|| self.perform(&request, action)).await?;
        reply.filter(|reply| !reply.body.is_empty()).map(|reply| reply.json()).transpose()
    }

    /// Sends a write and waits for it. Gives the reply only if no operation followed it.
    async fn perform(&self, request: &Request, id: &Id) -> Result<Option<Reply>> {
        let reply = match self.http.send(request).await {
            Err(error) if error.code == "MissingSubscriptionRegistration" => {
                self.register(id).await?;
                self.http.send(request).await?
            }
            reply => reply?,
        };
        let waited = self.finish(&reply, id).await?;
        Ok((!waited).then_some(reply))
    }

    /// A new subscription must opt in to each resource provider.
    async fn register(&self, id: &Id) -> Result<()> {
        let provider = Id::subscription(id.subscription_id()).child("providers", id.namespace());
        let versioned = |method, id: &Id| self.versioned(method, id, id::RESOURCES_VERSION);
        self.http.send(&versioned(Method::POST, &provider.join("register")).repeatable()).await?;
        let check = || async {
            let state: Value = self.http.json(&versioned(Method::GET, &provider)).await?;
            Ok((state["registrationState"] == "Registered").then_some(()))
        };
        poll(&format!("the registration of {}", id.namespace()), REGISTRATION_LIMIT, check).await
    }

    fn request(&self, method: Method, id: &Id) -> Request {
        self.versioned(method, id, id.api_version())
    }

    fn versioned(&self, method: Method, id: &Id, version: &str) -> Request {
        let request = Request::to(method, &self.endpoint, id.as_str());
        self.limited(request.query("api-version", version), id)
    }

    /// A link from a reply, moved to our own endpoint so that the token goes nowhere else.
    fn follow(&self, link: &str, about: &Id) -> Result<Request> {
        let link = Url::parse(link).map_err(|_| Error::permanent("Azure sent a broken link"))?;
        let mut url = self.endpoint.clone();
        url.set_path(link.path());
        url.set_query(link.query());
        Ok(self.limited(Request { signed: true, ..Request::new(Method::GET, url) }, about))
    }

    /// Each window is the time that Azure's bucket of that size takes to refill.
    fn limited(&self, request: Request, id: &Id) -> Request {
        let (bucket, size, seconds) = match request.method {
            Method::GET => ("reads", 250, 10),
            Method::DELETE => ("deletes", 200, 20),
            _ => ("writes", 200, 20),
        };
        let key = format!("azure {} {} {bucket}", self.endpoint, id.subscription_id());
        request.limited_by(self.limiters.get(&key, size, Duration::from_secs(seconds)))
    }
}

/// Makes a write fail if the resource is no longer as it was `read`.
fn unless_changed(mut request: Request, read: Option<&Value>) -> Request {
    let etag = read.and_then(|resource| resource.get("etag")?.as_str());
    request.headers.extend(etag.map(|etag| ("if-match", etag.to_owned())));
    request
}

/// As [`retry`], and also starts over when someone else's write got in the way.
async fn outlast_conflicts<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    let mut backoff = Backoff::up_to(Duration::from_secs(5));
    for _ in 1..MOST_CONFLICTS {
        match retry(&attempt).await {
            Err(error) if error.class == Class::Conflict => backoff.pause().await,
            result => return result,
        }
    }
    retry(&attempt).await
}
