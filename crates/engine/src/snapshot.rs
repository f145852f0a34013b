//! What exists, read in one concurrent pass.

use std::{
    any::{Any, TypeId},
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use anyhow::{Context, Result};
use futures::{
    FutureExt, TryFutureExt, TryStreamExt,
    future::{BoxFuture, try_join},
    stream::FuturesUnordered,
};

use crate::{
    Found, Key, Kind, Lifecycle, Lifecycles, Owner,
    erased::{Driver, DriverOf, KindInfo, Observed},
};

type Fact = (TypeId, Box<dyn Any + Send + Sync>);

/// The reads that make a snapshot. They all run at the same time.
#[derive(Default)]
pub struct Finder {
    drivers: Vec<Arc<dyn Driver>>,
    facts: Vec<BoxFuture<'static, Result<Fact>>>,
}

impl Finder {
    /// Lists a kind. Its steps later run against the same cloud.
    pub fn kind<T: Kind>(&mut self, cloud: &Arc<T::Cloud>) -> &mut Self {
        self.drivers.push(Arc::new(DriverOf::<T>(cloud.clone())));
        self
    }

    /// Reads data that is not a resource, such as machine types or quotas, for [`Snapshot::fact`].
    pub fn fact<F: Any + Send + Sync>(
        &mut self,
        read: impl Future<Output = Result<F>> + Send + 'static,
    ) -> &mut Self {
        self.facts.push(read.map_ok(|fact| (TypeId::of::<F>(), Box::new(fact) as _)).boxed());
        self
    }

    /// A list that fails is an error, unless its kind's lifecycle forgives that.
    pub async fn run(
        self,
        lifecycles: &Lifecycles,
        is_access_denied: fn(&anyhow::Error) -> bool,
    ) -> Result<Snapshot> {
        let lists = self.drivers.into_iter().map(|driver| async move {
            let kind = driver.kind();
            let found = match (driver.list().await, lifecycles.of(&kind)) {
                (Ok(found), _) => Ok(found),
                (Err(error), Lifecycle::Ignore) => Err(error),
                (Err(error), Lifecycle::WarnIfInsufficientAccess) if is_access_denied(&error) => {
                    Err(error)
                }
                (Err(error), _) => {
                    return Err(error).with_context(|| format!("cannot list {}", kind.name));
                }
            };
            Ok((kind.name, Listing::new(driver, found)))
        });
        // Boxed, or the compiler cannot tell that callers' futures are `Send`.
        let kinds: BoxFuture<'_, Result<_>> =
            lists.collect::<FuturesUnordered<_>>().try_collect().boxed();
        let facts: BoxFuture<'_, Result<_>> =
            FuturesUnordered::from_iter(self.facts).try_collect().boxed();
        let (kinds, facts) = try_join(kinds, facts).await?;
        Ok(Snapshot { kinds, facts })
    }
}

struct Listing {
    driver: Arc<dyn Driver>,
    found: BTreeMap<String, Box<dyn Observed>>,
    /// Why the list could not be read, where the lifecycle forgave it.
    unread: Option<String>,
}

impl Listing {
    fn new(driver: Arc<dyn Driver>, listed: Result<Vec<Box<dyn Observed>>>) -> Self {
        let unread = listed.as_ref().err().map(|error| format!("{error:#}"));
        let mut listed = listed.unwrap_or_default();
        // Where names can repeat, ours comes last and wins, so that it is never lost from view.
        listed.sort_by_key(|one| *one.seen().owner == Owner::Ours);
        let found = listed.into_iter().map(|one| (one.seen().name.to_owned(), one)).collect();
        Self { driver, found, unread }
    }
}

/// The resources that were found, and the facts that builders need. Offline checks use the empty
/// default.
#[derive(Default)]
pub struct Snapshot {
    kinds: BTreeMap<&'static str, Listing>,
    facts: HashMap<TypeId, Box<dyn Any + Send + Sync>>,
}

impl Snapshot {
    pub fn get<T: Kind>(&self, name: &str) -> Option<&Found<T>> {
        self.kinds.get(T::KIND)?.found.get(name)?.downcast()
    }

    /// This cluster's resources of one kind, in name order.
    pub fn ours<T: Kind>(&self) -> impl Iterator<Item = &Found<T>> {
        self.all().filter(|found| found.is_ours())
    }

    pub fn all<T: Kind>(&self) -> impl Iterator<Item = &Found<T>> {
        let found = self.kinds.get(T::KIND).into_iter().flat_map(|kind| kind.found.values());
        found.filter_map(|found| found.downcast())
    }

    /// Every resource that was found, with its owner and its group.
    pub fn resources(&self) -> impl Iterator<Item = (Key, &Owner, Option<&str>)> {
        self.everything().map(|(key, found)| (key, found.seen().owner, found.seen().group))
    }

    pub fn fact<F: Any>(&self) -> Option<&F> {
        self.facts.get(&TypeId::of::<F>())?.downcast_ref()
    }

    pub fn output(&self, key: &Key, output: &str) -> Option<String> {
        self.observed(key)?.output(output)
    }

    /// Adds the result of reads that needed this snapshot first.
    pub fn extend(&mut self, later: Snapshot) {
        self.kinds.extend(later.kinds);
        self.facts.extend(later.facts);
    }

    pub(crate) fn observed(&self, key: &Key) -> Option<&dyn Observed> {
        self.kinds.get(key.kind())?.found.get(key.name()).map(Box::as_ref)
    }

    pub(crate) fn everything(&self) -> impl Iterator<Item = (Key, &dyn Observed)> {
        self.kinds.iter().flat_map(|(kind, listing)| {
            listing.found.iter().map(|(name, found)| (Key::new(kind, name), found.as_ref()))
        })
    }

    pub(crate) fn kinds(&self) -> impl Iterator<Item = KindInfo> {
        self.kinds.values().map(|listing| listing.driver.kind())
    }

    pub(crate) fn driver(&self, kind: &str) -> Option<&dyn Driver> {
        self.kinds.get(kind).map(|listing| listing.driver.as_ref())
    }

    pub(crate) fn unread(&self, kind: &str) -> Option<&str> {
        self.kinds.get(kind)?.unread.as_deref()
    }
}
