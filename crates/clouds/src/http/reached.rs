//! Tells an outage from a wrong endpoint: only the first has ever answered.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, PoisonError},
};

use url::{Origin, Url};

#[derive(Clone, Debug, Default)]
pub(crate) struct Reached(Arc<Mutex<HashSet<Origin>>>);

impl Reached {
    pub(super) fn add(&self, url: &Url) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(url.origin());
    }

    pub(super) fn has(&self, url: &Url) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).contains(&url.origin())
    }
}
