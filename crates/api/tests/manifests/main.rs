//! Manifests, from text to a resolved cluster.

mod kops;
