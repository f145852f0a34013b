//! Connects to a bucket with credentials that were passed in.
//!
//! Left to itself, object_store falls back to the machine's metadata address. Every branch here
//! either names a source or fails.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, AzureCredential, MicrosoftAzureBuilder};
use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder};
use object_store::{ClientOptions, CredentialProvider, ObjectStore, RetryConfig};
use secrecy::{ExposeSecret, SecretString};

/// Gives a current bearer token. It is asked before every request, so it should cache.
#[async_trait]
pub trait TokenSource: Send + Sync {
    async fn token(&self) -> Result<SecretString>;
}

/// What a store may use to sign in and to decrypt.
#[derive(Clone, Default)]
pub struct Access {
    pub variables: BTreeMap<String, String>,
    /// For `gs://`.
    pub google: Option<Arc<dyn TokenSource>>,
    /// For `azureblob://`, with the scope `https://storage.azure.com/.default`.
    pub azure: Option<Arc<dyn TokenSource>>,
}

impl Access {
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    fn first(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.get(name))
    }

    fn client(&self, endpoint: Option<&str>) -> ClientOptions {
        // The default limit on a whole request would cut off a large backup.
        let options = ClientOptions::new()
            .with_timeout_disabled()
            .with_read_timeout(Duration::from_secs(120));
        if endpoint.is_some_and(|endpoint| endpoint.starts_with("http://")) {
            return options.with_allow_http(true);
        }
        match self.first(&["HTTPS_PROXY", "https_proxy"]) {
            Some(proxy) => options
                .with_proxy_url(proxy)
                .with_proxy_excludes(self.first(&["NO_PROXY", "no_proxy"]).unwrap_or_default()),
            None => options,
        }
    }

    /// object_store panics on an endpoint that is not a URL.
    fn endpoint(&self, names: &[&str], default_scheme: &str) -> Result<Option<String>> {
        let Some(text) = self.first(names) else { return Ok(None) };
        let text = if text.contains("://") {
            text.to_owned()
        } else {
            format!("{default_scheme}://{text}")
        };
        let url = url::Url::parse(&text).ok().filter(|url| {
            matches!(url.scheme(), "http" | "https")
                && url.password().is_none()
                && url.query().is_none()
        });
        let url = url.with_context(|| {
            format!("{} must look like https://HOST[:PORT]", names.join(" or "))
        })?;
        Ok(Some(url.as_str().trim_end_matches('/').to_owned()))
    }
}

fn retries() -> RetryConfig {
    RetryConfig { max_retries: 7, retry_timeout: Duration::from_secs(20), ..RetryConfig::default() }
}

/// object_store panics on a credential that cannot go in a header.
fn header_safe<'a>(what: &str, value: &'a str) -> Result<&'a str> {
    ensure!(
        value.chars().all(|c| c.is_ascii_graphic()),
        "{what} has a space or an unprintable character"
    );
    Ok(value)
}

pub fn gcs(bucket: &str, access: &Access) -> Result<Arc<dyn ObjectStore>> {
    let emulator = access.endpoint(&["STORAGE_EMULATOR_HOST"], "http")?;
    let builder = GoogleCloudStorageBuilder::new()
        .with_bucket_name(bucket)
        .with_retry(retries())
        .with_disable_bulk_delete(true)
        .with_client_options(access.client(emulator.as_deref()));
    let builder = match (&emulator, &access.google) {
        // A real token is never shown to an emulator.
        (Some(endpoint), _) => builder.with_base_url(endpoint).with_bearer_token("emulator"),
        (None, Some(source)) => builder.with_credentials(Arc::new(Bearer {
            source: source.clone(),
            wrap: |bearer| GcpCredential { bearer },
        })),
        (None, None) => bail!(
            "there are no Google credentials\n\
             help: set GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`"
        ),
    };
    Ok(Arc::new(builder.build()?))
}

pub fn linode(bucket: &str, access: &Access) -> Result<Arc<dyn ObjectStore>> {
    ensure!(
        access.get("S3_ENDPOINT").is_some(),
        "S3_ENDPOINT is not set\nhelp: set it to the bucket's endpoint, such as https://us-ord-1.linodeobjects.com"
    );
    s3(bucket, access)
}

pub fn s3(bucket: &str, access: &Access) -> Result<Arc<dyn ObjectStore>> {
    let endpoint =
        access.endpoint(&["S3_ENDPOINT", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"], "https")?;
    let region =
        access.first(&["S3_REGION", "AWS_REGION", "AWS_DEFAULT_REGION"]).unwrap_or("us-east-1");
    let mut builder = AmazonS3Builder::new()
        .with_bucket_name(bucket)
        .with_region(crate::layout::checked("region", region)?)
        .with_retry(retries())
        .with_disable_bulk_delete(true)
        .with_client_options(access.client(endpoint.as_deref()));
    if let Some(endpoint) = endpoint {
        builder = builder.with_endpoint(endpoint);
    }
    Ok(Arc::new(s3_credentials(builder, access)?.build()?))
}

fn s3_credentials(builder: AmazonS3Builder, access: &Access) -> Result<AmazonS3Builder> {
    let pair = |first, second| access.get(first).zip(access.get(second));
    let with_key = |builder: AmazonS3Builder, (id, secret)| -> Result<_> {
        Ok(builder
            .with_access_key_id(header_safe("the access key id", id)?)
            .with_secret_access_key(secret))
    };
    if let Some(key) = pair("S3_ACCESS_KEY_ID", "S3_SECRET_ACCESS_KEY") {
        return with_key(builder, key);
    }
    if let Some(key) = pair("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY") {
        return match access.get("AWS_SESSION_TOKEN") {
            Some(token) => {
                with_key(builder.with_token(header_safe("AWS_SESSION_TOKEN", token)?), key)
            }
            None => with_key(builder, key),
        };
    }
    if let Some((file, role)) = pair("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN") {
        return Ok(builder
            .with_config(AmazonS3ConfigKey::WebIdentityTokenFile, file)
            .with_config(AmazonS3ConfigKey::RoleArn, role));
    }
    bail!(
        "there are no S3 credentials\n\
         help: set S3_ACCESS_KEY_ID and S3_SECRET_ACCESS_KEY, or run `eval \"$(aws configure export-credentials --format env)\"`"
    )
}

pub fn azure(account: &str, container: &str, access: &Access) -> Result<Arc<dyn ObjectStore>> {
    let endpoint = access.endpoint(&["AZURE_STORAGE_SERVICE_ENDPOINT"], "https")?;
    let mut builder = MicrosoftAzureBuilder::new()
        .with_account(account)
        .with_container_name(container)
        .with_retry(retries())
        .with_client_options(access.client(endpoint.as_deref()));
    if let Some(endpoint) = endpoint {
        builder = builder.with_endpoint(endpoint);
    }
    let builder = if let Some(key) = access.get("AZURE_STORAGE_KEY") {
        builder.with_credential_type("access_key").with_access_key(key)
    } else if let Some(sas) = access.get("AZURE_STORAGE_SAS_TOKEN") {
        builder.with_credential_type("sas_token").with_config(AzureConfigKey::SasKey, sas)
    } else if let Some(source) = &access.azure {
        builder.with_credentials(Arc::new(Bearer {
            source: source.clone(),
            wrap: AzureCredential::BearerToken,
        }))
    } else {
        bail!(
            "there are no Azure credentials\nhelp: run `az login`, or set AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN"
        )
    };
    Ok(Arc::new(builder.build()?))
}

struct Bearer<T> {
    source: Arc<dyn TokenSource>,
    wrap: fn(String) -> T,
}

impl<T> fmt::Debug for Bearer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Bearer")
    }
}

#[async_trait]
impl<T: Send + Sync> CredentialProvider for Bearer<T> {
    type Credential = T;

    async fn get_credential(&self) -> object_store::Result<Arc<T>> {
        let token = self.source.token().await;
        token
            .and_then(|token| {
                Ok(Arc::new((self.wrap)(
                    header_safe("the token", token.expose_secret())?.to_owned(),
                )))
            })
            .map_err(|error| object_store::Error::Generic {
                store: "sign-in",
                source: format!("{error:#}").into(),
            })
    }
}
