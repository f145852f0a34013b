//! Several requests in one, which is how gcloud sends any two. Each part of the multipart body is an
//! HTTP message, and each part of the reply names the part that it answers.

use serde_json::Value;

use super::{
    Gce,
    error::{Error, Result},
    json::text,
};
use crate::{Emulator, Reply, Request};

const BOUNDARY: &str = "batch_sandbox";

impl Gce {
    pub(super) fn batch(&mut self, request: &Request) -> Result<Reply> {
        let malformed = || Error::bad_request("The batch request is malformed.");
        let kind = request.header("content-type").unwrap_or_default();
        let (_, boundary) = kind.split_once("boundary=").ok_or_else(malformed)?;
        let boundary = format!("--{}", boundary.trim_matches(['"', '\'']));
        let sent = text(&request.body).replace("\r\n", "\n");
        let mut body = String::new();
        for part in sent.split(&boundary).skip(1).filter(|part| !part.starts_with("--")) {
            let (id, inner) = read_part(part).ok_or_else(malformed)?;
            let inner = Request { headers: request.headers.clone(), ..inner };
            let Reply { status, body: reply, .. } = self.answer(&inner, self.clock);
            body += &format!(
                "--{BOUNDARY}\r\nContent-Type: application/http\r\nContent-ID: <response-{id}>\r\n\r\n\
                 HTTP/1.1 {status} Answered\r\nContent-Type: application/json\r\n\r\n{reply}\r\n"
            );
        }
        let reply = Reply::new(200, format!("{body}--{BOUNDARY}--\r\n").into());
        Ok(reply.with_header("content-type", format!("multipart/mixed; boundary={BOUNDARY}")))
    }
}

fn read_part(part: &str) -> Option<(&str, Request)> {
    let (head, message) = part.split_once("\n\n")?;
    let (id, _) = head.split_once('<')?.1.split_once('>')?;
    let (head, body) = message.split_once("\n\n").unwrap_or((message, ""));
    let mut words = head.split_whitespace();
    let (method, target) = (words.next()?, words.next()?);
    let body = serde_json::from_str(body).unwrap_or(Value::Null);
    target.starts_with("/compute/").then(|| (id, Request::new(method, target, body)))
}
