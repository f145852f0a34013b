//! Emulated clouds on one loopback port.
//!
//! The emulators share no type with the clients, so a client's mistake cannot cancel itself out.
//! Each is a plain function from a request to a reply (see [`Emulator`]); the server around them
//! adds time, faults, persistence and the request log.

mod azure;
mod clock;
mod emulator;
mod faults;
mod gce;
mod http;
mod linode;
mod log;
mod server;
mod storage;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, net::Ipv4Addr, path::PathBuf, sync::Arc};

use anyhow::{Context, Result};
use serde_json::Value;
use tokio::net::TcpListener;

pub use clock::{Clock, Timing};
pub use emulator::Emulator;
use emulator::Hosted;
pub use faults::{Fault, Faults};
pub use http::{Reply, Request};
pub use log::Logged;
use server::Server;

fn clouds() -> Vec<Box<dyn Hosted>> {
    vec![
        Box::new(gce::Gce::default()),
        // One line for each cloud.
        Box::<azure::Azure>::default(),
        Box::<linode::Linode>::default(),
    ]
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// 0 picks a free port.
    pub port: u16,
    /// Where the contents are kept between runs. Without one they last as long as the sandbox.
    pub directory: Option<PathBuf>,
    pub timing: Timing,
    pub faults: Faults,
    /// A file to which each request is appended as a line of JSON.
    pub request_log: Option<PathBuf>,
}

/// A running sandbox, which saves its contents and stops when dropped.
pub struct Sandbox {
    server: Arc<Server>,
}

impl Sandbox {
    pub async fn start(options: Options) -> Result<Self> {
        Self::hosting(clouds(), options).await
    }

    async fn hosting(clouds: Vec<Box<dyn Hosted>>, options: Options) -> Result<Self> {
        let listener = listen(options.port)
            .with_context(|| format!("the sandbox cannot listen on port {}", options.port))?;
        let url = format!("http://{}", listener.local_addr()?);
        let server = Arc::new(Server::new(url, clouds, options)?);
        tokio::spawn(Arc::clone(&server).run(listener));
        Ok(Self { server })
    }

    /// Such as `http://127.0.0.1:4000`.
    pub fn url(&self) -> &str {
        &self.server.url
    }

    /// The variables that point clients at this sandbox, with credentials that it accepts.
    pub fn variables(&self) -> BTreeMap<String, String> {
        let clouds = self.server.variables().into_iter();
        let all = clouds.chain([("CLOUDUP_CLOUDONLY", "true".to_owned())]);
        all.map(|(name, value)| (name.to_owned(), value)).collect()
    }

    /// Writes the contents to the directory. That also happens every second while they change.
    pub fn flush(&self) -> Result<()> {
        self.server.flush()
    }

    /// Every resource, by cloud. Also served at `GET /sandbox/dump`.
    pub fn dump(&self) -> Value {
        self.server.dump()
    }

    /// Answers a request as if someone else had sent it: at once, with no fault and no log entry.
    /// `target` is a path with its query. Any operation that it starts still takes its time.
    pub fn call(&self, method: &str, target: &str, body: Value) -> Reply {
        let request = Request { base: self.url().to_owned(), ..Request::new(method, target, body) };
        self.server.call(&request.with_header("authorization", "Bearer sandbox"))
    }

    /// Work that is under way keeps its deadline.
    pub fn set_timing(&self, timing: Timing) {
        *lock(&self.server.timing) = timing;
    }

    /// Also served at `GET /sandbox/requests`.
    pub fn requests(&self) -> Vec<Logged> {
        self.server.log.entries()
    }

    /// Also served at `DELETE /sandbox/requests`.
    pub fn forget_requests(&self) {
        self.server.log.clear();
    }

    /// Also served at `PUT /sandbox/faults`.
    pub fn set_faults(&self, faults: Faults) {
        self.server.set_faults(faults);
    }

    /// Returns once [`Faults::freeze_after_writes`] has stopped the clouds answering.
    pub async fn frozen(&self) {
        self.server.frozen().await;
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.server.close();
    }
}

/// An apply opens hundreds of connections at once, which overflows the default backlog.
fn listen(port: u16) -> std::io::Result<TcpListener> {
    let socket = tokio::net::TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.set_nodelay(true)?;
    socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
    socket.listen(4096)
}

/// One request that panics must not take the other requests with it.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
