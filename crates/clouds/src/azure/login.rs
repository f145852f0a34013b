//! Logins. The variables choose exactly one: nothing is probed, least of all the metadata address.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use azure_core::{
    cloud::CustomConfiguration,
    credentials::TokenCredential,
    http::{ClientOptions, Transport},
    time::OffsetDateTime,
};
use azure_identity::{
    AzureCliCredential, AzureCliCredentialOptions, ClientAssertionCredentialOptions,
    ClientSecretCredential, ClientSecretCredentialOptions, ManagedIdentityCredential,
    ManagedIdentityCredentialOptions, UserAssignedId, WorkloadIdentityCredential,
    WorkloadIdentityCredentialOptions,
};

use crate::{Environment, Token, TokenSource, http_client};

const HOW_TO_LOG_IN: &str = "cannot log in to Azure. Run `az login`, or set AZURE_TENANT_ID, \
     AZURE_CLIENT_ID and either AZURE_CLIENT_SECRET or AZURE_FEDERATED_TOKEN_FILE";

#[derive(Clone, Copy)]
pub(super) struct NationalCloud {
    name: &'static str,
    pub manager: &'static str,
    authority: &'static str,
}

const CLOUDS: [NationalCloud; 3] = [
    NationalCloud {
        name: "AzurePublicCloud",
        manager: "https://management.azure.com",
        authority: "https://login.microsoftonline.com",
    },
    NationalCloud {
        name: "AzureUSGovernmentCloud",
        manager: "https://management.usgovcloudapi.net",
        authority: "https://login.microsoftonline.us",
    },
    NationalCloud {
        name: "AzureChinaCloud",
        manager: "https://management.chinacloudapi.cn",
        authority: "https://login.chinacloudapi.cn",
    },
];

impl NationalCloud {
    pub fn chosen(environment: &Environment) -> Result<Self> {
        let name = environment.get("AZURE_ENVIRONMENT").unwrap_or("AzurePublicCloud");
        let known = || CLOUDS.map(|cloud| cloud.name).join(", ");
        let cloud = CLOUDS.into_iter().find(|cloud| cloud.name.eq_ignore_ascii_case(name));
        cloud.with_context(|| format!("AZURE_ENVIRONMENT must be one of {}", known()))
    }
}

pub(super) struct Login {
    environment: Environment,
    tenant: Option<String>,
    cloud: NationalCloud,
    /// The service that the token is for.
    audience: &'static str,
}

/// The same login, for Blob Storage.
pub fn storage_login(environment: &Environment) -> Result<Arc<dyn TokenSource>> {
    let login = Login::new(environment, None, NationalCloud::chosen(environment)?);
    Ok(Arc::new(Login { audience: "https://storage.azure.com", ..login }))
}

impl Login {
    /// The manifest's tenant comes before the variable's.
    pub fn new(environment: &Environment, tenant: Option<&str>, cloud: NationalCloud) -> Self {
        let tenant = tenant.or(environment.get("AZURE_TENANT_ID")).map(str::to_owned);
        Self { environment: environment.clone(), tenant, cloud, audience: cloud.manager }
    }

    fn credential(&self, transport: Transport) -> Result<Arc<dyn TokenCredential>> {
        let variable = |name| self.environment.get(name).map(str::to_owned);
        let client = || variable("AZURE_CLIENT_ID").context("AZURE_CLIENT_ID is not set");
        let tenant = || self.tenant.clone().context("AZURE_TENANT_ID is not set");
        let mut cloud = CustomConfiguration::default();
        cloud.authority_host =
            variable("AZURE_AUTHORITY_HOST").unwrap_or(self.cloud.authority.to_owned());
        let client_options = ClientOptions {
            transport: Some(transport),
            cloud: Some(Arc::new(cloud.into())),
            ..ClientOptions::default()
        };
        let chosen = variable("AZURE_TOKEN_CREDENTIALS").unwrap_or_default();
        Ok(if chosen.eq_ignore_ascii_case("ManagedIdentityCredential") {
            let user_assigned_id = client().ok().map(UserAssignedId::ClientId);
            let options = ManagedIdentityCredentialOptions { user_assigned_id, client_options };
            ManagedIdentityCredential::new(Some(options))?
        } else if let Some(secret) = variable("AZURE_CLIENT_SECRET") {
            let options = ClientSecretCredentialOptions { client_options };
            ClientSecretCredential::new(&tenant()?, client()?, secret.into(), Some(options))?
        } else if let Some(file) = variable("AZURE_FEDERATED_TOKEN_FILE") {
            WorkloadIdentityCredential::new(Some(WorkloadIdentityCredentialOptions {
                credential_options: ClientAssertionCredentialOptions { client_options },
                client_id: Some(client()?),
                tenant_id: Some(tenant()?),
                token_file_path: Some(file.into()),
            }))?
        } else if variable("AZURE_CLIENT_CERTIFICATE_PATH").is_some() {
            bail!(
                "cloudup does not read AZURE_CLIENT_CERTIFICATE_PATH: unset it, and give the \
                 certificate to `az login --service-principal`"
            )
        } else {
            let tenant_id = self.tenant.clone();
            let options = AzureCliCredentialOptions { tenant_id, ..Default::default() };
            AzureCliCredential::new(Some(options))?
        })
    }

    async fn log_in(&self, transport: Transport) -> Result<Token> {
        let scope = format!("{}/.default", self.audience);
        let granted = self.credential(transport)?.get_token(&[&scope], None).await?;
        let lifetime = (granted.expires_on - OffsetDateTime::now_utc()).try_into();
        Ok(Token {
            value: granted.token.secret().into(),
            lifetime: Some(lifetime.unwrap_or_default()),
        })
    }
}

#[async_trait]
impl TokenSource for Login {
    async fn fetch(&self) -> Result<Token> {
        let transport = Transport::new(Arc::new(http_client(&self.environment)?));
        self.log_in(transport).await.context(HOW_TO_LOG_IN)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use azure_core::http::{AsyncRawResponse, HttpClient, Request, StatusCode, headers::Headers};
    use secrecy::ExposeSecret;

    use super::*;

    /// Stands in for Microsoft Entra, and keeps each request as `URL form`.
    #[derive(Debug, Default)]
    struct Entra(Mutex<Vec<String>>);

    #[async_trait]
    impl HttpClient for Entra {
        async fn execute_request(&self, request: &Request) -> azure_core::Result<AsyncRawResponse> {
            let form = String::from_utf8(bytes::Bytes::from(request.body()).to_vec()).unwrap();
            self.0.lock().unwrap().push(format!("{} {form}", request.url()));
            let reply = r#"{"access_token": "granted", "expires_in": 3600}"#;
            Ok(AsyncRawResponse::from_bytes(StatusCode::Ok, Headers::new(), reply))
        }
    }

    async fn request_made_with(variables: &[(&str, &str)]) -> Result<String> {
        let environment: Environment = variables.iter().copied().collect();
        let login = Login::new(&environment, Some("tenant"), NationalCloud::chosen(&environment)?);
        let entra = Arc::new(Entra::default());
        let token = login.log_in(Transport::new(entra.clone())).await?;
        assert_eq!(token.value.expose_secret(), "granted");
        assert!(token.lifetime.unwrap().as_secs() > 3500);
        Ok(entra.0.lock().unwrap().concat())
    }

    #[tokio::test]
    async fn a_client_secret_goes_to_the_chosen_clouds_authority() {
        let cloud = ("AZURE_ENVIRONMENT", "AzureChinaCloud");
        let variables = [cloud, ("AZURE_CLIENT_ID", "app"), ("AZURE_CLIENT_SECRET", "s3cret")];
        let request = request_made_with(&variables).await.unwrap();
        assert!(request.starts_with("https://login.chinacloudapi.cn/tenant/oauth2/v2.0/token "));
        assert!(request.contains("client_secret=s3cret"), "{request}");
        assert!(request.contains("management.chinacloudapi.cn%2F.default"), "{request}");
    }

    #[tokio::test]
    async fn a_federated_token_is_exchanged() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "signed-by-ci").unwrap();
        let token = ("AZURE_FEDERATED_TOKEN_FILE", file.path().to_str().unwrap());
        let request = request_made_with(&[token, ("AZURE_CLIENT_ID", "app")]).await.unwrap();
        assert!(request.contains("client_assertion=signed-by-ci"), "{request}");
    }

    #[tokio::test]
    async fn half_a_login_names_the_missing_variable() {
        let error = request_made_with(&[("AZURE_CLIENT_SECRET", "s3cret")]).await.unwrap_err();
        assert_eq!(error.to_string(), "AZURE_CLIENT_ID is not set");
    }
}
