//! Google Cloud: Compute Engine, IAM, Resource Manager, Cloud DNS and Secret Manager.
//!
//! Resources are JSON trees, and paths start at `projects/`. Requests go to the configured
//! endpoint whatever host a returned link names.

mod advice;
pub mod auth;
mod compute;
mod errors;
mod policy;
mod quota;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

pub use ::http::Method;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Semaphore;
use url::Url;

pub use self::{
    compute::{Query, relative},
    errors::{operation_error, reply_error},
    policy::Policy,
};
use crate::{Environment, Error, Http, Limiters, Request, Result, http::Pages};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Service {
    Compute,
    Iam,
    ResourceManager,
    Dns,
    SecretManager,
}

#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    http: Http,
    compute: Url,
    iam: Url,
    resource_manager: Url,
    dns: Url,
    secret_manager: Url,
    quota_project: Option<String>,
    limiters: Limiters,
    waiting: Mutex<HashMap<String, Arc<Semaphore>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Sequel {
    next_page_token: Option<String>,
}

impl Client {
    pub fn new(environment: &Environment, limiters: &Limiters) -> anyhow::Result<Self> {
        let endpoint = |service: &str, default: &str| {
            environment.endpoint(&format!("GOOGLE_{service}_CUSTOM_ENDPOINT"), default)
        };
        Ok(Self(Arc::new(Shared {
            http: Http::new(
                environment,
                limiters,
                auth::token_source(environment)?,
                errors::Google,
            ),
            compute: endpoint("COMPUTE", "https://compute.googleapis.com/compute/v1/")?,
            iam: endpoint("IAM", "https://iam.googleapis.com/v1/")?,
            resource_manager: endpoint(
                "RESOURCE_MANAGER",
                "https://cloudresourcemanager.googleapis.com/v1/",
            )?,
            dns: endpoint("DNS", "https://dns.googleapis.com/dns/v1/")?,
            secret_manager: endpoint("SECRET_MANAGER", "https://secretmanager.googleapis.com/v1/")?,
            quota_project: auth::quota_project(environment),
            limiters: limiters.clone(),
            waiting: Mutex::default(),
        })))
    }

    pub fn request(&self, service: Service, method: Method, path: &str) -> Request {
        let base = match service {
            Service::Compute => &self.0.compute,
            Service::Iam => &self.0.iam,
            Service::ResourceManager => &self.0.resource_manager,
            Service::Dns => &self.0.dns,
            Service::SecretManager => &self.0.secret_manager,
        };
        let limiter = quota::limiter(&self.0.limiters, service, &method, path);
        let request = Request::to(method, base, path).limited_by(limiter);
        match &self.0.quota_project {
            Some(project) => request.header("x-goog-user-project", project),
            None => request,
        }
    }

    pub async fn send(&self, request: &Request) -> Result<Value> {
        let reply = self.0.http.send(request).await?;
        if reply.body.is_empty() { Ok(Value::Null) } else { reply.json() }
    }

    pub async fn get(&self, service: Service, path: &str) -> Result<Value> {
        self.send(&self.request(service, Method::GET, path)).await
    }

    /// The entries under `key` on every page.
    pub async fn all(&self, request: &Request, key: &str) -> Result<Vec<Value>> {
        let pages = self.pages(request).await?;
        Ok(pages.into_iter().flat_map(|mut page| take_list(&mut page, key)).collect())
    }

    async fn pages(&self, first: &Request) -> Result<Vec<Value>> {
        let (mut request, mut pages) = (first.clone(), Pages::default());
        loop {
            let reply = self.0.http.send(&request).await?;
            let token = reply.json::<Sequel>()?.next_page_token.filter(|token| !token.is_empty());
            pages.keep(reply, token.as_deref())?;
            let Some(token) = token else { break };
            request = first.clone().query("pageToken", &token);
        }
        let pages: Vec<Value> = pages.parse().collect::<Result<_>>()?;
        match pages.iter().all(Value::is_object) {
            true => Ok(pages),
            false => Err(Error::permanent(format!("{} gave no list", first.url.path()))),
        }
    }
}

/// Google leaves an empty list out.
fn take_list(object: &mut Value, key: &str) -> Vec<Value> {
    match object.get_mut(key).map(Value::take) {
        Some(Value::Array(items)) => items,
        _ => Vec::new(),
    }
}

/// The entries of a list that may be absent.
pub fn entries(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A string that may be absent.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
