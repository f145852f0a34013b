//! What cloudup asks of a Kubernetes API server, and the kubeconfig that lets people ask too.

mod client;
pub mod kubeconfig;
pub mod objects;
pub mod validate;

pub use client::{API_PORT, connect, connect_with_kubeconfig, list_all, server_url};
pub use kube::Client;
