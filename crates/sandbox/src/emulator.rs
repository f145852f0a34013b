//! What each cloud implements.

use std::{fs::File, io::BufWriter};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Clock, Fault, Reply, Request, storage::Saved};

/// One cloud. It answers one request at a time and never waits: work that takes time is stored
/// with its deadline, and finished by the first call whose clock has passed it.
pub trait Emulator: Default + Serialize + DeserializeOwned + Send + 'static {
    const NAME: &'static str;
    /// The version of the serialized form.
    const FORMAT: u32 = 1;

    /// Whether the request's path belongs to this cloud.
    fn serves(request: &Request) -> bool;

    /// What a client must export to reach this cloud at `base`, which has no final slash.
    fn variables(base: &str) -> Vec<(&'static str, String)>;

    fn answer(&mut self, request: &Request, clock: Clock) -> Reply;

    /// Every resource, without counters or operations: making something and deleting it again must
    /// leave the dump as it was.
    fn dump(&mut self, clock: Clock) -> Value;

    /// This cloud's way of answering with 401, 429, 500, 502 or 503.
    fn refusal(status: u16, clock: Clock) -> Reply;

    /// Answers a request that meets a fault which the server cannot stage from outside, such as
    /// [`Fault::FailedOperation`]. `None` means that the fault cannot strike this request.
    fn suffer(&mut self, _fault: Fault, _request: &Request, _clock: Clock) -> Option<Reply> {
        None
    }

    fn is_write(request: &Request) -> bool {
        request.method != "GET"
    }
}

/// An [`Emulator`] with its type erased.
pub(crate) trait Hosted: Send {
    fn name(&self) -> &'static str;
    fn format(&self) -> u32;
    fn serves(&self, request: &Request) -> bool;
    fn is_write(&self, request: &Request) -> bool;
    fn variables(&self, base: &str) -> Vec<(&'static str, String)>;
    fn answer(&mut self, request: &Request, clock: Clock) -> Reply;
    fn dump(&mut self, clock: Clock) -> Value;
    fn refusal(&self, status: u16, clock: Clock) -> Reply;
    fn suffer(&mut self, fault: Fault, request: &Request, clock: Clock) -> Option<Reply>;
    fn save(&self, to: &mut BufWriter<&File>) -> serde_json::Result<()>;
    fn load(&mut self, saved: &str) -> serde_json::Result<()>;
}

impl<E: Emulator> Hosted for E {
    fn name(&self) -> &'static str {
        E::NAME
    }

    fn format(&self) -> u32 {
        E::FORMAT
    }

    fn serves(&self, request: &Request) -> bool {
        E::serves(request)
    }

    fn is_write(&self, request: &Request) -> bool {
        E::is_write(request)
    }

    fn variables(&self, base: &str) -> Vec<(&'static str, String)> {
        E::variables(base)
    }

    fn answer(&mut self, request: &Request, clock: Clock) -> Reply {
        Emulator::answer(self, request, clock)
    }

    fn dump(&mut self, clock: Clock) -> Value {
        Emulator::dump(self, clock)
    }

    fn refusal(&self, status: u16, clock: Clock) -> Reply {
        E::refusal(status, clock)
    }

    fn suffer(&mut self, fault: Fault, request: &Request, clock: Clock) -> Option<Reply> {
        Emulator::suffer(self, fault, request, clock)
    }

    fn save(&self, to: &mut BufWriter<&File>) -> serde_json::Result<()> {
        serde_json::to_writer(to, &Saved { format_version: E::FORMAT, contents: self })
    }

    fn load(&mut self, saved: &str) -> serde_json::Result<()> {
        serde_json::from_str(saved).map(|loaded| *self = loaded)
    }
}
