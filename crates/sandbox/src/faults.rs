//! Seeded faults.
//!
//! A request's fate depends on the seed, its method and path, and how often those were seen before.
//! So a seed strikes the same requests however the concurrent ones interleave.

use std::{
    collections::{HashMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
    str::FromStr,
};

use serde::{Deserialize, Serialize, de::IntoDeserializer};

use crate::Request;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fault {
    /// 429.
    Throttle,
    /// 500, 502 or 503.
    ServerError,
    /// The connection closes before the request has any effect.
    DroppedConnection,
    /// The request takes effect, and then the connection closes.
    LostReply,
    /// A proxy's error page in place of JSON.
    Html,
    /// No answer for ten emulated minutes, and then the connection closes.
    Hang,
    /// A token from `POST /sandbox/token` gets 401 from then on. The printed tokens never expire.
    ExpiredToken,
    /// A write is accepted, and later fails for a passing reason.
    FailedOperation,
    /// A list leaves out what was made in the last few seconds.
    StaleList,
    /// A list across zones cannot reach one of them.
    UnreachableZone,
    /// Someone else edits an IAM policy between the read and the write.
    PolicyRace,
    /// A quota refuses a new machine.
    Quota,
    /// A zone has no room for a new machine.
    StockOut,
}

impl Fault {
    /// The faults that go away when a request is repeated.
    pub const PASSING: [Self; 11] = [
        Self::Throttle,
        Self::ServerError,
        Self::DroppedConnection,
        Self::LostReply,
        Self::Html,
        Self::Hang,
        Self::ExpiredToken,
        Self::FailedOperation,
        Self::StaleList,
        Self::UnreachableZone,
        Self::PolicyRace,
    ];
}

impl FromStr for Fault {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(name.into_deserializer())
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Faults {
    /// The share of requests that meet a fault, from 0 to 1.
    pub rate: f64,
    pub seed: u64,
    /// Empty means [`Fault::PASSING`].
    pub kinds: Vec<Fault>,
    /// Strike only the requests whose `METHOD /path` contains this.
    pub only: String,
    /// This many writes take effect. The last is never answered, and nor is anything after it,
    /// which leaves the client at a known point to be killed.
    pub freeze_after_writes: Option<u64>,
}

/// Starts the tokens that the sandbox issues.
pub(crate) const ISSUED: &str = "issued-";

#[derive(Default)]
pub(crate) struct Dice {
    faults: Faults,
    seen: HashMap<u64, u64>,
    writes: u64,
    expired: HashSet<String>,
}

impl Dice {
    pub fn new(faults: Faults) -> Self {
        Self { faults, ..Self::default() }
    }

    /// The faults to try on this request, in order, until one can strike it. Usually none.
    pub fn roll(&mut self, request: &Request) -> Vec<Fault> {
        let token = request.bearer_token().filter(|token| token.starts_with(ISSUED));
        if token.is_some_and(|token| self.expired.contains(token)) {
            return vec![Fault::ExpiredToken];
        }
        let Faults { rate, seed, kinds, only, .. } = &self.faults;
        if *rate <= 0.0 || !format!("{} {}", request.method, request.path).contains(only) {
            return Vec::new();
        }
        let key = hash((&request.method, &request.path));
        let times = self.seen.entry(key).and_modify(|times| *times += 1).or_default();
        let mut random = fastrand::Rng::with_seed(hash((seed, key, *times)));
        if random.f64() >= *rate {
            return Vec::new();
        }
        let mut kinds = if kinds.is_empty() { Fault::PASSING.to_vec() } else { kinds.clone() };
        random.shuffle(&mut kinds);
        match token.filter(|_| kinds.first() == Some(&Fault::ExpiredToken)) {
            Some(token) => drop(self.expired.insert(token.to_owned())),
            None => kinds.retain(|kind| *kind != Fault::ExpiredToken),
        }
        kinds
    }

    pub fn count_write(&mut self) {
        self.writes += 1;
    }

    pub fn is_frozen(&self) -> bool {
        self.faults.freeze_after_writes.is_some_and(|limit| self.writes >= limit)
    }
}

pub(crate) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
