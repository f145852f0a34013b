//! Builds and runs Kubernetes clusters on GCP, Linode and Azure from kops manifests.

fn main() {}
