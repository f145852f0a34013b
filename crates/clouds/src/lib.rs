//! REST clients for GCP, Linode and Azure.
//!
//! This is the only crate that repeats a request. Each cloud says in a [`Dialect`] what its
//! errors mean, and [`Http`] does the rest in the same way for all.

pub mod azure;
mod backoff;
mod environment;
mod error;
pub mod gce;
mod http;
mod limiter;
pub mod linode;
mod token;

pub use self::http::{Dialect, Http, Reply, Request, http_client};
pub use backoff::{Backoff, poll, retry};
pub use environment::Environment;
pub use error::{Class, Error, Result, class_of, is_access_denied, optional};
pub use limiter::{Limiter, Limiters};
pub use token::{StaticToken, Token, TokenSource, Tokens};
