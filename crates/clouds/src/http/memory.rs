//! Bounds the memory that one cloud's replies can take.
//!
//! Dozens of lists are read at once, a list can go on page after page, and `[{"a":0},…]` takes a
//! hundred times its length once parsed. So the bound is on all replies together, as parsed.

use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use super::Reply;
use crate::{Error, Result};

const MOST_BYTES: usize = 160 << 20;
const MOST_PAGES: usize = 1_000;
/// What serde_json takes for an object with few fields, and for each further value.
const OBJECT_BYTES: usize = 640;
const VALUE_BYTES: usize = 64;

/// The bytes that a client's replies hold now.
#[derive(Clone, Default)]
pub(super) struct Memory(Arc<AtomicUsize>);

/// One reply's share, which it gives back when dropped.
#[derive(Default)]
pub struct Share {
    memory: Memory,
    bytes: usize,
    in_string: bool,
    escaped: bool,
}

impl Share {
    pub(super) fn of(memory: &Memory) -> Self {
        Self { memory: memory.clone(), bytes: 0, in_string: false, escaped: false }
    }

    /// Accounts for more of a body.
    pub(super) fn grow(&mut self, chunk: &[u8]) -> Result<()> {
        // Text is held twice: as received, and as parsed.
        let mut bytes = 2 * chunk.len();
        for byte in chunk {
            match (self.in_string, byte) {
                _ if self.escaped => self.escaped = false,
                (_, b'"') => self.in_string = !self.in_string,
                (true, b'\\') => self.escaped = true,
                (false, b'{') => bytes += OBJECT_BYTES,
                (false, b'[') => bytes += 2 * VALUE_BYTES,
                (false, b',') => bytes += VALUE_BYTES,
                _ => {}
            }
        }
        self.bytes += bytes;
        if self.memory.0.fetch_add(bytes, Relaxed) + bytes <= MOST_BYTES {
            return Ok(());
        }
        Err(Error::permanent(format!(
            "the cloud's replies pass the limit of {} MiB in memory\n\
             help: check that the endpoint and any proxy are the right ones",
            MOST_BYTES >> 20
        )))
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.memory.0.fetch_sub(self.bytes, Relaxed);
    }
}

/// The pages of one list, which stay accounted for until it ends.
#[derive(Default)]
pub(crate) struct Pages {
    shares: Vec<Arc<Share>>,
    followed: HashSet<String>,
}

impl Pages {
    /// Call this before following a page's token or link.
    pub fn turn(&mut self, page: &Reply, next: &str) -> Result<()> {
        self.shares.push(page.share.clone());
        if self.followed.insert(next.to_owned()) && self.followed.len() < MOST_PAGES {
            return Ok(());
        }
        let message = format!("the list never ends: it repeats a page, or has over {MOST_PAGES}");
        Err(Error { request: page.request.clone(), ..Error::permanent(message) })
    }
}
