//! Between HTTP and the plain values that emulators work with.

use std::{io::Write, sync::Arc};

use axum::{
    body::{Body, to_bytes},
    extract::State,
    http::{self, StatusCode, request::Parts},
    response::{IntoResponse, Response},
};
use flate2::{Compression, write::GzEncoder};
use serde_json::Value;

use super::Server;
use crate::{Reply, Request};

const LARGEST_REQUEST: usize = 8 << 20;
const WORTH_COMPRESSING: usize = 16 << 10;

pub async fn handle(State(server): State<Arc<Server>>, sent: http::Request<Body>) -> Response {
    let (head, body) = sent.into_parts();
    // Naming the sandbox as a client's proxy is a way to keep that client off the network.
    if head.uri.authority().is_some() {
        return (StatusCode::FORBIDDEN, "the sandbox is not a proxy").into_response();
    }
    let Ok(body) = to_bytes(body, LARGEST_REQUEST).await else {
        return StatusCode::PAYLOAD_TOO_LARGE.into_response();
    };
    let request = read(&server.url, &head, &body);
    let gzip = request.header("accept-encoding").is_some_and(|accepted| accepted.contains("gzip"));
    match server.stop.run_until_cancelled(server.respond(&request)).await.flatten() {
        Some(reply) => write(reply, gzip).unwrap_or_else(|error| {
            (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response()
        }),
        None => closed_connection(),
    }
}

fn read(base: &str, head: &Parts, body: &[u8]) -> Request {
    let mut request = Request::new(head.method.as_str(), &head.uri.to_string(), Value::Null);
    request.base = base.to_owned();
    for (name, value) in &head.headers {
        request = request.with_header(name.as_str(), &String::from_utf8_lossy(value.as_bytes()));
    }
    let is_form = request.header("content-type").is_some_and(|kind| kind.contains("urlencoded"));
    request.body = match serde_json::from_slice(body) {
        Ok(json) => json,
        Err(_) if body.is_empty() => Value::Null,
        Err(_) if is_form => url::form_urlencoded::parse(body).collect(),
        Err(_) => String::from_utf8_lossy(body).into(),
    };
    request
}

fn write(reply: Reply, gzip: bool) -> anyhow::Result<Response> {
    let mut response = Response::builder().status(reply.status);
    let mut body = match reply.body {
        Value::Null => Vec::new(),
        Value::String(text) => text.into_bytes(),
        json => {
            response = response.header("content-type", "application/json");
            serde_json::to_vec(&json)?
        }
    };
    for (name, value) in reply.headers {
        response = response.header(name, value);
    }
    if gzip && body.len() >= WORTH_COMPRESSING {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(&body)?;
        body = encoder.finish()?;
        response = response.header("content-encoding", "gzip");
    }
    Ok(response.body(body.into())?)
}

/// A body that fails makes the server abandon the connection.
fn closed_connection() -> Response {
    let failure = Err::<Vec<u8>, _>(std::io::Error::other("closed on purpose"));
    Body::from_stream(futures::stream::iter([failure])).into_response()
}
