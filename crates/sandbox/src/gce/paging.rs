//! Pages of a list.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};

use super::{
    Gce,
    error::{Error, Result},
};
use crate::Request;

pub type Page<K, T> = (Vec<(K, T)>, Option<String>);

impl Gce {
    /// The wanted page of items that are sorted by key, and the token for the next. A token names
    /// the last key sent, so a write between two pages makes no item repeat or go missing.
    pub(super) fn page<K: AsRef<str>, T>(
        &self,
        request: &Request,
        (parameter, usual, most): (&str, usize, usize),
        items: impl IntoIterator<Item = (K, T)>,
    ) -> Result<Page<K, T>> {
        let refuse = |name| {
            Error::invalid(name, &request.parameter(name).into(), "The value is out of range.")
        };
        let size = match request.parameter(parameter).unwrap_or("0").parse() {
            Ok(0) => usual,
            Ok(size) => most.min(size),
            Err(_) => return Err(refuse(parameter)),
        };
        let size = size.min(self.settings.page_size.unwrap_or(size)).max(1);
        let token = request.parameter("pageToken").unwrap_or_default();
        let after = URL_SAFE_NO_PAD.decode(token).map_err(|_| refuse("pageToken"))?;
        let mut items = items.into_iter().skip_while(|(key, _)| key.as_ref().as_bytes() <= &*after);
        let page: Vec<_> = items.by_ref().take(size).collect();
        let last = items.next().and(page.last());
        let token = last.map(|(key, _)| URL_SAFE_NO_PAD.encode(key.as_ref()));
        Ok((page, token))
    }
}
