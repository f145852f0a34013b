//! Bounds the memory that one cloud's replies can take.
//!
//! Dozens of lists are read at once, a list can go on page after page, and `[{"a":0},…]` takes a
//! hundred times its length once parsed. So the bound is on all replies together, as parsed. The
//! pages of a list wait as text until it has ended, which leaves room for the largest cluster and
//! none for an endless list.

use std::{
    collections::HashSet,
    hash::BuildHasher,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use bytes::Bytes;
use serde::de::DeserializeOwned;

use super::Reply;
use crate::{Error, Result};

const MOST_BYTES: usize = 160 << 20;
/// What the waiting pages may take once they are parsed.
const MOST_PROMISED_BYTES: usize = 1 << 30;
const MOST_PAGES: usize = 1_000;
/// What serde_json takes for an object with few fields, and for each further value.
const OBJECT_BYTES: usize = 640;
const VALUE_BYTES: usize = 64;

/// The bytes that a client's replies hold now, and that its waiting pages will.
#[derive(Clone, Default)]
pub(super) struct Memory {
    held: Arc<AtomicUsize>,
    promised: Arc<AtomicUsize>,
}

/// One reply's share, which it gives back when dropped.
#[derive(Default)]
pub struct Share {
    memory: Memory,
    bytes: usize,
    promised: usize,
    in_string: bool,
    escaped: bool,
}

impl Share {
    pub(super) fn of(memory: &Memory) -> Self {
        Self { memory: memory.clone(), bytes: 0, promised: 0, in_string: false, escaped: false }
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
        charge(&self.memory.held, bytes, MOST_BYTES)
    }

    /// The share of the same reply while only its `length` bytes of text are kept.
    fn of_text(&self, length: usize) -> Result<Self> {
        let mut share = Self::of(&self.memory);
        share.promised = self.bytes;
        charge(&self.memory.promised, self.bytes, MOST_PROMISED_BYTES)?;
        share.bytes = length;
        charge(&self.memory.held, length, MOST_BYTES)?;
        Ok(share)
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.memory.held.fetch_sub(self.bytes, Relaxed);
        self.memory.promised.fetch_sub(self.promised, Relaxed);
    }
}

fn charge(account: &AtomicUsize, bytes: usize, most: usize) -> Result<()> {
    if account.fetch_add(bytes, Relaxed) + bytes <= most {
        return Ok(());
    }
    Err(Error::permanent(format!(
        "the cloud's replies pass the limit of {} MiB in memory, or {} GiB for lists once parsed\n\
         help: check that the endpoint and any proxy are the right ones",
        MOST_BYTES >> 20,
        MOST_PROMISED_BYTES >> 30
    )))
}

/// The pages of one list.
#[derive(Default)]
pub(crate) struct Pages {
    waiting: Vec<Reply>,
    /// Hashes, since a token can be as long as its page.
    followed: HashSet<u64>,
}

impl Pages {
    /// `next` is the token or link that will be followed, if there is one.
    pub fn keep(&mut self, page: Reply, next: Option<&str>) -> Result<()> {
        let about_the_page = |error| Error { request: page.request.clone(), ..error };
        let next = next.map(|next| self.followed.hasher().hash_one(next));
        if next.is_some_and(|next| !self.followed.insert(next)) || self.followed.len() >= MOST_PAGES
        {
            let message =
                format!("the list never ends: it repeats a page, or has over {MOST_PAGES}");
            return Err(about_the_page(Error::permanent(message)));
        }
        let share = page.share.of_text(page.body.len()).map_err(about_the_page)?.into();
        // A copy, because the buffer that it arrived in can be twice as long.
        let body = Bytes::copy_from_slice(&page.body);
        self.waiting.push(Reply { body, share, request: page.request, ..Reply::default() });
        Ok(())
    }

    pub fn parse<T: DeserializeOwned>(self) -> impl Iterator<Item = Result<T>> {
        self.waiting.into_iter().map(|page| page.json())
    }
}
