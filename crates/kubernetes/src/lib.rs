//! What cloudup asks of a Kubernetes API server, and the kubeconfig that lets people ask too.

mod client;
mod dialer;
mod drain;
mod host_script;
pub mod kubeconfig;
pub mod nodes;
pub mod objects;
mod retry;
pub mod validate;

pub use client::{API_PORT, connect, connect_with_kubeconfig, list_all, server_url};
pub use dialer::Dialer;
pub use drain::drain;
pub use host_script::run_on_host;
pub use kube::Client;
pub use retry::patiently;
