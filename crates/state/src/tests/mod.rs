mod contract;
mod encryption;
mod faults;
mod faulty;
mod files;
mod leases;

use std::sync::Arc;

use object_store::ObjectStore;
use object_store::memory::InMemory;
use tempfile::TempDir;

use crate::{Access, Location, LockOptions, Manifest, Store};

const NAME: &str = "a.example";

fn access(variables: &[(&str, &str)]) -> Access {
    let variables =
        variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    Access { variables, ..Access::default() }
}

fn folder_with(folder: &TempDir, variables: &[(&str, &str)]) -> Store {
    Store::open(Location::Local(folder.path().join("store")), &access(variables)).unwrap()
}

fn folder() -> (TempDir, Store) {
    let folder = TempDir::new().unwrap();
    let store = folder_with(&folder, &[]);
    (folder, store)
}

fn bucket_on(objects: Arc<dyn ObjectStore>) -> Store {
    Store::in_bucket(objects, "team".into(), "gs://memory/team".parse().unwrap(), &access(&[]))
        .unwrap()
}

fn bucket() -> Store {
    bucket_on(Arc::new(InMemory::new()))
}

fn by(who: &str) -> LockOptions {
    LockOptions::new(who, "update cluster")
}

fn group(name: &str) -> Manifest {
    Manifest { kind: "InstanceGroup".into(), name: name.into(), text: format!("# {name}\n") }
}
