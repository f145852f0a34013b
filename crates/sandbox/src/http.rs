//! Requests and replies as plain values.

use serde_json::Value;

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The sandbox's own URL, for replies that link back to it.
    pub base: String,
    pub method: String,
    /// As sent, without the query.
    pub path: String,
    /// The parts of the path, percent-decoded.
    pub segments: Vec<String>,
    pub query: Vec<(String, String)>,
    /// Names are lower case.
    pub headers: Vec<(String, String)>,
    /// `Null` when empty, an object for a form, and a string for anything else that is not JSON.
    pub body: Value,
    /// The second asking of a long poll (see [`Reply::ask_again_at`]), which no quota counts.
    pub is_repeat: bool,
}

impl Request {
    /// `target` is a path with its query.
    pub fn new(method: &str, target: &str, body: Value) -> Self {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let decode = |part| percent_encoding::percent_decode_str(part).decode_utf8_lossy().into();
        Self {
            method: method.to_owned(),
            path: path.to_owned(),
            segments: path.split('/').filter(|part| !part.is_empty()).map(decode).collect(),
            query: url::form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
            body,
            ..Self::default()
        }
    }

    #[must_use]
    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_ascii_lowercase(), value.to_owned()));
        self
    }

    /// The segments in a form that slice patterns can match.
    pub fn parts(&self) -> Vec<&str> {
        self.segments.iter().map(String::as_str).collect()
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        value_of(&self.query, name)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        value_of(&self.headers, name)
    }

    pub fn bearer_token(&self) -> Option<&str> {
        self.header("authorization")?.strip_prefix("Bearer ").filter(|token| !token.is_empty())
    }
}

fn value_of<'a>(pairs: &'a [(String, String)], name: &str) -> Option<&'a str> {
    pairs.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
}

#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    /// `Null` is sent as an empty body, and a string as it stands.
    pub body: Value,
    /// Emulated seconds for which the reply is held back.
    pub delay: f64,
    /// For long polls: at this [`crate::Clock::now`], ask once more and send that reply instead.
    pub ask_again_at: Option<f64>,
}

impl Reply {
    pub fn new(status: u16, body: Value) -> Self {
        Self { status, body, ..Self::default() }
    }

    #[must_use]
    pub fn with_header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    #[must_use]
    pub fn after(mut self, emulated_seconds: f64) -> Self {
        self.delay = emulated_seconds;
        self
    }
}
