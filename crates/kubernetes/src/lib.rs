//! What cloudup asks of a Kubernetes API server.
