//! The state store on emulators that others wrote: MinIO, Azurite and fake-gcs-server.

use std::sync::LazyLock;

use axum::{
    body::Bytes,
    extract::State,
    http::{HeaderMap, Method, StatusCode, Uri},
};
use base64::{Engine, prelude::BASE64_STANDARD};

use crate::{
    harness::{Run, Server, World, free_port, minio_variables, tool},
    state::{CREATE, NAME, twenty_writers_lose_nothing},
};

/// Made once, because making one reads all of the system's certificates.
fn client() -> &'static reqwest::Client {
    static CLIENT: LazyLock<reqwest::Client> =
        LazyLock::new(|| reqwest::Client::builder().no_proxy().build().unwrap());
    &CLIENT
}

/// Twenty writers, then a cluster's whole life, with a move out of the bucket and back.
fn works_as_a_store(world: &World, url: &str, variables: &[(&str, &str)]) {
    let command = |arguments: &str| {
        let mut command = world.command(arguments);
        command.envs(variables.iter().copied()).env("CLOUDUP_STATE_STORE", url);
        command
    };
    let run = |arguments: &str| Run::of(&mut command(arguments));
    twenty_writers_lose_nothing(command);
    run(&format!("update cluster {NAME} --yes")).ok();
    run(&format!("state move {NAME} --to folder --yes")).ok();
    run(&format!("history {NAME}")).fails("was moved");
    run(&format!("state move {NAME} --state folder --to {url} --yes")).ok();
    run(&format!("update cluster {NAME} --detailed-exitcode")).ok();
    run(&format!("history {NAME} --revision 20")).ok();
    run("get clusters").ok().says(NAME);
    run(&format!("delete cluster {NAME} --yes")).ok();
    run("get clusters").fails("there are no clusters");
    run(&format!("{CREATE} --state {}", url.replace("bucket", "misspelt"))).fails("misspelt");
}

#[test]
#[ignore = "needs tests/tools/install"]
fn minio_holds_an_s3_or_linode_store() {
    let (world, port) = (World::new(), free_port());
    let _server = Server::minio(&world, port);
    let variables = minio_variables(port);
    let variables = variables.each_ref().map(|(name, value)| (*name, value.as_str()));
    works_as_a_store(&world, "s3://bucket/team", &variables);
    Run::of(world.command(&format!("{CREATE} --state linode://bucket")).envs(variables)).ok();
}

#[test]
#[ignore = "needs tests/tools/install"]
fn azurite_holds_an_azure_blob_store() {
    let (world, port) = (World::new(), free_port());
    let key = BASE64_STANDARD.encode("test-key");
    let mut azurite = world.bare(tool("azurite-blob"));
    azurite.args([
        "--silent",
        "--inMemoryPersistence",
        "--disableTelemetry",
        "--blobHost",
        "127.0.0.1",
    ]);
    azurite
        .args(["--blobPort", &port.to_string()])
        .env("AZURITE_ACCOUNTS", format!("account:{key}"));
    let _server = Server::start(&mut azurite, port);
    let endpoint = format!("http://127.0.0.1:{port}/account");
    create_container(&endpoint, b"test-key");
    let variables = [("AZURE_STORAGE_SERVICE_ENDPOINT", &*endpoint), ("AZURE_STORAGE_KEY", &key)];
    works_as_a_store(&world, "azureblob://account/bucket/team", &variables);
}

fn create_container(endpoint: &str, key: &[u8]) {
    use aws_lc_rs::hmac;
    let date = jiff::fmt::rfc2822::DateTimePrinter::new()
        .timestamp_to_rfc9110_string(&jiff::Timestamp::now())
        .unwrap();
    let signed = format!(
        "PUT{}x-ms-date:{date}\nx-ms-version:2023-11-03\n/account/account/bucket\nrestype:container",
        "\n".repeat(12)
    );
    let signature = BASE64_STANDARD
        .encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), signed.as_bytes()));
    let request = client()
        .put(format!("{endpoint}/bucket?restype=container"))
        .header("x-ms-date", date)
        .header("x-ms-version", "2023-11-03")
        .header("authorization", format!("SharedKey account:{signature}"));
    World::block_on(async { request.send().await }).unwrap().error_for_status().unwrap();
}

#[derive(Clone)]
struct Front {
    emulator: String,
    passes_conditions: bool,
}

/// fake-gcs-server reads, lists and deletes by the XML API, but uploads only by the JSON one. This
/// restates an upload in that API, and leaves the decision on its condition to the emulator.
async fn forward(
    State(front): State<Front>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, HeaderMap, Bytes) {
    let Front { emulator, passes_conditions } = front;
    let is_upload = method == Method::PUT;
    let request = if is_upload {
        let (bucket, name) = uri.path()[1..].split_once('/').unwrap();
        let condition = headers.get("x-goog-if-generation-match").filter(|_| passes_conditions);
        let condition = condition.map(|it| format!("&ifGenerationMatch={}", it.to_str().unwrap()));
        let url =
            format!("{emulator}/upload/storage/v1/b/{bucket}/o?uploadType=multipart&name={name}");
        let parts = [b"--part\r\n\r\n{}\r\n--part\r\n\r\n", &body[..], b"\r\n--part--"].concat();
        client()
            .post(url + &condition.unwrap_or_default())
            .header("content-type", "multipart/related; boundary=part")
            .body(parts)
    } else {
        client().request(method, format!("{emulator}{uri}"))
    };
    let reply = request.send().await.unwrap();
    let (status, mut headers) = (reply.status(), reply.headers().clone());
    headers.remove("transfer-encoding");
    let body = reply.bytes().await.unwrap();
    if is_upload && status.is_success() {
        let object: serde_json::Value = serde_json::from_slice(&body).unwrap();
        for (header, field) in [("etag", "etag"), ("x-goog-generation", "generation")] {
            headers.insert(header, object[field].as_str().unwrap().parse().unwrap());
        }
    }
    (status, headers, body)
}

/// The emulator, and the address of its front.
fn fake_gcs(world: &World, passes_conditions: bool) -> (Server, String) {
    let port = free_port();
    let mut fake = world.bare(tool("fake-gcs-server"));
    fake.args([
        "-scheme",
        "http",
        "-backend",
        "memory",
        "-host",
        "127.0.0.1",
        "-port",
        &port.to_string(),
    ]);
    let server = Server::start(fake.args(["-public-host", &format!("127.0.0.1:{port}")]), port);
    let emulator = format!("http://127.0.0.1:{port}");
    let address = World::block_on(async {
        let bucket =
            client().post(format!("{emulator}/storage/v1/b")).body(r#"{"name": "bucket"}"#);
        bucket.send().await.unwrap().error_for_status().unwrap();
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let front =
            axum::Router::new().fallback(forward).with_state(Front { emulator, passes_conditions });
        tokio::spawn(axum::serve(listener, front).into_future());
        address
    });
    (server, address.to_string())
}

#[test]
#[ignore = "needs tests/tools/install"]
fn fake_gcs_server_holds_a_gcs_store() {
    let world = World::new();
    let (_server, address) = fake_gcs(&world, true);
    works_as_a_store(&world, "gs://bucket/team", &[("STORAGE_EMULATOR_HOST", &address)]);
}

#[test]
#[ignore = "needs tests/tools/install"]
fn a_bucket_that_ignores_conditions_is_not_trusted() {
    let world = World::new();
    let (_server, address) = fake_gcs(&world, false);
    let run = |arguments: &str| {
        Run::of(
            world
                .command(&format!("{arguments} --state gs://bucket"))
                .env("STORAGE_EMULATOR_HOST", &address),
        )
    };
    run(CREATE).fails("does not honour conditional writes");
    run("get clusters").fails("there are no clusters");
}
