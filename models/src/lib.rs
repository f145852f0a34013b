//! Builders that turn manifests into tasks.
