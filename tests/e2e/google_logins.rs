//! Each way to log in to Google, against a token server that checks what it is shown.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use aws_lc_rs::{
    encoding::{AsDer, Pkcs8V1Der},
    rsa::{KeyPair, KeySize},
    signature::{KeyPair as _, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey},
};
use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode, Uri},
    middleware::map_response,
    response::Response,
};
use base64::prelude::*;
use serde_json::{Value, json};

use crate::harness::{Run, World, example};

const ROBOT: &str = "robot@my-project.iam.gserviceaccount.com";
const IMPERSONATE: &str =
    "/v1/projects/-/serviceAccounts/robot@my-project.iam.gserviceaccount.com:generateAccessToken";
/// Good only for impersonating the robot.
const WEAK_TOKEN: &str = "weak-token";

struct Issuer {
    url: String,
    key: KeyPair,
    good_token: String,
    /// The lifetime that replies claim.
    seconds: u64,
    logins: AtomicUsize,
}

impl Issuer {
    fn start(world: &World, seconds: u64) -> Arc<Self> {
        World::block_on(async {
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            let issuer = Arc::new(Self {
                url: format!("http://{}", listener.local_addr().unwrap()),
                key: KeyPair::generate(KeySize::Rsa2048).unwrap(),
                good_token: world.sandbox.variables()["GOOGLE_OAUTH_ACCESS_TOKEN"].clone(),
                seconds,
                logins: AtomicUsize::new(0),
            });
            let flavoured =
                map_response(async |reply: Response| ([("metadata-flavor", "Google")], reply));
            let routes = Router::new().fallback(answer).layer(flavoured).with_state(issuer.clone());
            tokio::spawn(axum::serve(listener, routes).into_future());
            issuer
        })
    }

    fn key_file(&self, key: &KeyPair) -> Value {
        let der: Pkcs8V1Der = key.as_der().unwrap();
        let body = BASE64_STANDARD.encode(der.as_ref());
        json!({
            "type": "service_account", "client_email": ROBOT, "private_key_id": "1",
            "private_key": format!("-----BEGIN PRIVATE KEY-----\n{body}\n-----END PRIVATE KEY-----\n"),
            "token_uri": format!("{}/token", self.url),
        })
    }

    fn user_file(&self, refresh_token: &str) -> Value {
        json!({
            "type": "authorized_user", "client_id": "id", "client_secret": "client-secret",
            "refresh_token": refresh_token, "token_uri": format!("{}/token", self.url),
        })
    }

    fn accepts_assertion(&self, assertion: &str) -> bool {
        let (signed, signature) = assertion.rsplit_once('.').unwrap();
        let decode = |text| BASE64_URL_SAFE_NO_PAD.decode(text).unwrap();
        let claims: Value =
            serde_json::from_slice(&decode(signed.split_once('.').unwrap().1)).unwrap();
        let public = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, self.key.public_key());
        public.verify(signed.as_bytes(), &decode(signature)).is_ok()
            && claims["iss"] == ROBOT
            && claims["aud"] == format!("{}/token", self.url)
            && claims["scope"] == "https://www.googleapis.com/auth/cloud-platform"
            && (1..=3600)
                .contains(&(claims["exp"].as_i64().unwrap() - claims["iat"].as_i64().unwrap()))
    }
}

async fn answer(
    State(issuer): State<Arc<Issuer>>,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> (StatusCode, Json<Value>) {
    let form = || url::form_urlencoded::parse(body.as_bytes()).into_owned().collect();
    let fields: HashMap<String, Value> = serde_json::from_str(&body).unwrap_or_else(|_| {
        let form: HashMap<String, String> = form();
        form.into_iter().map(|(name, value)| (name, value.into())).collect()
    });
    let field = |name: &str| fields.get(name).and_then(Value::as_str).unwrap_or_default();
    let header = |name: &str| headers.get(name).map_or("", |value| value.to_str().unwrap());
    let good = issuer.good_token.as_str();
    let token = match (uri.path(), field("grant_type").rsplit(':').next().unwrap()) {
        ("/token", "jwt-bearer") if issuer.accepts_assertion(field("assertion")) => good,
        ("/token", "refresh_token") if field("refresh_token") == "admin" => good,
        ("/token", "refresh_token") if field("refresh_token") == "intern" => WEAK_TOKEN,
        ("/sts", "token-exchange") if field("subject_token") == "ci-job" => WEAK_TOKEN,
        (IMPERSONATE, _) if header("authorization") == format!("Bearer {WEAK_TOKEN}") => good,
        ("/oidc", _) if header("authorization") == "Bearer runner" => {
            return (StatusCode::OK, Json(json!({"value": "ci-job"})));
        }
        ("/computeMetadata/v1/instance/service-accounts/default/token", _)
            if header("metadata-flavor") == "Google" =>
        {
            good
        }
        _ => {
            let refusal = json!({"error": "invalid_grant", "error_description": "Not accepted."});
            return (StatusCode::BAD_REQUEST, Json(refusal));
        }
    };
    issuer.logins.fetch_add(1, Ordering::Relaxed);
    let expiry = jiff::Timestamp::now() + std::time::Duration::from_secs(issuer.seconds);
    let reply = json!({
        "access_token": token, "token_type": "Bearer", "expires_in": issuer.seconds,
        "issued_token_type": "urn:ietf:params:oauth:token-type:access_token",
        "accessToken": token, "expireTime": expiry,
    });
    (StatusCode::OK, Json(reply))
}

fn update(world: &World, flags: &str, variables: &[(&str, &str)]) -> Run {
    world.write("cluster.yaml", example("multi-cloud.yaml"));
    let mut command = world.command(&format!("update cluster -f cluster.yaml {flags}"));
    Run::of(command.env_remove("GOOGLE_OAUTH_ACCESS_TOKEN").envs(variables.iter().copied()))
}

fn preview_with_file(world: &World, file: &Value) -> Run {
    world.write("login.json", file.to_string());
    update(world, "", &[("GOOGLE_APPLICATION_CREDENTIALS", "login.json")])
}

fn start() -> (World, Arc<Issuer>) {
    let world = World::new();
    let issuer = Issuer::start(&world, 3600);
    (world, issuer)
}

#[test]
fn a_service_account_key_logs_in_once_for_a_whole_run() {
    let (world, issuer) = start();
    preview_with_file(&world, &issuer.key_file(&issuer.key)).ok();
    assert_eq!(issuer.logins.load(Ordering::Relaxed), 1);
}

#[test]
fn a_revoked_key_is_reported_in_googles_words() {
    let (world, issuer) = start();
    let other = issuer.key_file(&KeyPair::generate(KeySize::Rsa2048).unwrap());
    preview_with_file(&world, &other).fails("Not accepted.").fails(ROBOT);
}

#[test]
fn a_token_that_expires_during_an_apply_is_renewed() {
    let world = World::new();
    let issuer = Issuer::start(&world, 0);
    update(&world, "--yes", &[("GOOGLE_CREDENTIALS", &issuer.key_file(&issuer.key).to_string())])
        .ok();
    assert!(issuer.logins.load(Ordering::Relaxed) > 1);
}

#[test]
fn gclouds_application_default_login_is_found_and_pays_with_its_quota_project() {
    let (world, issuer) = start();
    let mut file = issuer.user_file("admin");
    file["quota_project_id"] = "payer".into();
    world.write(".config/gcloud/application_default_credentials.json", file.to_string());
    let requests = world.requests_during(|| update(&world, "", &[]).ok());
    let first = requests.iter().find(|request| request.path.starts_with("/compute/")).unwrap();
    assert_eq!(first.headers["x-goog-user-project"], "payer");
}

#[test]
fn the_metadata_server_logs_in() {
    let (world, issuer) = start();
    update(&world, "", &[("GCE_METADATA_HOST", issuer.url.trim_start_matches("http://"))]).ok();
}

#[test]
fn a_ci_jobs_identity_is_federated_from_a_url_or_a_file() {
    let (world, issuer) = start();
    let url = &issuer.url;
    let from_url = json!({
        "url": format!("{url}/oidc"), "headers": {"Authorization": "Bearer runner"},
        "format": {"type": "json", "subject_token_field_name": "value"},
    });
    for source in [from_url, json!({"file": world.write("oidc", "ci-job")})] {
        let file = json!({
            "type": "external_account",
            "audience": "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/ci/providers/ci",
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "token_url": format!("{url}/sts"),
            "service_account_impersonation_url": format!("{url}{IMPERSONATE}"),
            "credential_source": source,
        });
        preview_with_file(&world, &file).ok();
    }
}

#[test]
fn an_account_is_impersonated_by_a_file_or_by_a_variable() {
    let (world, issuer) = start();
    let file = json!({
        "type": "impersonated_service_account",
        "service_account_impersonation_url": format!("{}{IMPERSONATE}", issuer.url),
        "source_credentials": issuer.user_file("intern"),
    });
    preview_with_file(&world, &file).ok();

    let (intern, endpoint) =
        (issuer.user_file("intern").to_string(), format!("{}/v1/", issuer.url));
    let variables = [
        ("GOOGLE_CREDENTIALS", intern.as_str()),
        ("GOOGLE_IMPERSONATE_SERVICE_ACCOUNT", ROBOT),
        ("GOOGLE_IAM_CREDENTIALS_CUSTOM_ENDPOINT", &endpoint),
    ];
    update(&world, "", &variables).ok();
    // Each run logged in as the person, and then showed that token to get the account's.
    assert_eq!(issuer.logins.load(Ordering::Relaxed), 4);
}

#[test]
fn missing_credentials_get_a_way_forward() {
    let world = World::new();
    // The first is a machine with no metadata server, the second one whose server refuses.
    for variables in [&[("GCE_METADATA_HOST", "")][..], &[]] {
        update(&world, "", variables)
            .fails("gcloud auth application-default login")
            .fails("--sandbox");
    }
}

#[test]
fn a_key_given_where_a_path_belongs_is_not_printed() {
    let run = update(&World::new(), "", &[("GOOGLE_APPLICATION_CREDENTIALS", "ewogICJ0eXBlIjog")]);
    assert!(!run.fails("GOOGLE_APPLICATION_CREDENTIALS").stderr.contains("ewogICJ0eXBlIjog"));
}

#[test]
fn a_refusal_comes_with_the_command_that_fixes_it() {
    let disabled = json!({"message": "Compute Engine API has not been used", "details": [{
        "reason": "SERVICE_DISABLED",
        "metadata": {"service": "compute.googleapis.com", "consumer": "projects/42"},
    }]});
    let denied = json!({"message": "Required 'compute.firewalls.list' permission for 'projects/my-project'"});
    let cases = [
        (disabled, "gcloud services enable compute.googleapis.com --project 42"),
        (denied, "add-iam-policy-binding my-project --role roles/compute.securityAdmin"),
    ];
    for (error, advice) in cases {
        let endpoint = World::block_on(async {
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            let endpoint = format!("http://{}/compute/v1/", listener.local_addr().unwrap());
            let refuse = async move || (StatusCode::FORBIDDEN, Json(json!({"error": error})));
            tokio::spawn(axum::serve(listener, Router::new().fallback(refuse)).into_future());
            endpoint
        });
        let world = World::new();
        world.write("cluster.yaml", example("multi-cloud.yaml"));
        let mut command = world.command("update cluster -f cluster.yaml");
        Run::of(command.env("GOOGLE_COMPUTE_CUSTOM_ENDPOINT", endpoint)).fails(advice);
    }
}
