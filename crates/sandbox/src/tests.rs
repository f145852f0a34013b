//! The server's own behaviour, shown on the smallest possible cloud.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::*;

#[derive(Default, Serialize, Deserialize)]
struct Counter(u64);

impl Emulator for Counter {
    const NAME: &'static str = "counter";

    fn serves(request: &Request) -> bool {
        request.path == "/count"
    }

    fn variables(_: &str) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    fn answer(&mut self, request: &Request, _: Clock) -> Reply {
        self.0 += u64::from(request.method == "POST");
        Reply::new(200, json!({"count": self.0, "padding": " ".repeat(20_000)}))
    }

    fn dump(&mut self, _: Clock) -> Value {
        json!(self.0)
    }

    fn refusal(status: u16, _: Clock) -> Reply {
        Reply::new(status, Value::Null)
    }
}

async fn start(options: Options) -> Result<Sandbox> {
    Sandbox::hosting(vec![Box::new(Counter(0))], options).await
}

async fn count(sandbox: &Sandbox) -> reqwest::Result<Value> {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
    client.post(format!("{}/count", sandbox.url())).bearer_auth("hush").send().await?.json().await
}

#[tokio::test]
async fn contents_outlive_the_process_and_one_process_has_them_at_a_time() {
    let directory = tempfile::tempdir().unwrap();
    let options = Options { directory: Some(directory.path().into()), ..Options::default() };
    let first = start(options.clone()).await.unwrap();
    count(&first).await.unwrap();
    let refused = start(options.clone()).await.err().unwrap();
    assert!(refused.to_string().contains("another process"), "{refused}");
    drop(first);
    assert_eq!(count(&start(options).await.unwrap()).await.unwrap()["count"], 2);
}

#[tokio::test]
async fn contents_in_another_format_are_refused() {
    let directory = tempfile::tempdir().unwrap();
    let saved = r#"{"formatVersion": 9, "contents": 1}"#;
    std::fs::write(directory.path().join("counter.json"), saved).unwrap();
    let options = Options { directory: Some(directory.path().into()), ..Options::default() };
    assert!(format!("{:#}", start(options).await.err().unwrap()).contains("format is 9"));
}

#[tokio::test]
async fn a_lost_reply_takes_effect_and_a_dropped_connection_does_not() {
    for (fault, expected) in [(Fault::LostReply, 1), (Fault::DroppedConnection, 0)] {
        let faults = Faults { rate: 1.0, kinds: vec![fault], ..Faults::default() };
        let sandbox = start(Options { faults, ..Options::default() }).await.unwrap();
        count(&sandbox).await.unwrap_err();
        assert_eq!(sandbox.dump()["counter"], expected);
        assert_eq!(sandbox.requests()[0].fault, Some(fault));
    }
}

#[test]
fn a_seed_strikes_the_same_share_of_the_same_requests() {
    let rolls = |seed| {
        let mut dice = faults::Dice::new(Faults { rate: 0.2, seed, ..Faults::default() });
        let request = Request::new("GET", "/count", Value::Null);
        (0..1000).map(|_| dice.roll(&request).first().copied()).collect::<Vec<_>>()
    };
    assert_eq!(rolls(1), rolls(1));
    assert_ne!(rolls(1), rolls(2));
    assert!((150..250).contains(&rolls(1).iter().flatten().count()));
}

#[tokio::test]
async fn freezing_applies_the_last_write_without_answering_it() {
    let faults = Faults { freeze_after_writes: Some(2), ..Faults::default() };
    let sandbox = start(Options { faults, ..Options::default() }).await.unwrap();
    count(&sandbox).await.unwrap();
    let thaw = async {
        sandbox.frozen().await;
        sandbox.set_faults(Faults::default());
    };
    assert!(tokio::join!(count(&sandbox), thaw).0.is_err());
    assert_eq!(sandbox.dump()["counter"], 2);
}

#[tokio::test]
async fn the_request_log_holds_no_token() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let options = Options { request_log: Some(file.path().into()), ..Options::default() };
    count(&start(options).await.unwrap()).await.unwrap();
    let logged = std::fs::read_to_string(file.path()).unwrap();
    assert!(logged.contains("/count") && !logged.contains("hush"), "{logged}");
}
