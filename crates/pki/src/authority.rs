//! Certificate authorities and the certificates that they issue.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose,
};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

const LIFETIME: Duration = Duration::from_hours(10 * 365 * 24);
/// Certificates start in the past, so that a machine whose clock is behind accepts them.
const CLOCK_SKEW: Duration = Duration::from_hours(1);

/// A self-signed certificate and its key, as PEM.
#[derive(Clone, Serialize, Deserialize)]
pub struct Authority {
    pub certificate: String,
    pub key: String,
}

/// An issued certificate and its key, as PEM.
#[derive(Clone)]
pub struct Credential {
    pub certificate: String,
    pub key: String,
    pub expires: Timestamp,
}

impl Authority {
    pub fn generate(name: &str, now: Timestamp) -> Result<Self> {
        let mut params = params(name, now, now.checked_add(LIFETIME)?)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages.push(KeyUsagePurpose::KeyCertSign);
        let key = KeyPair::generate()?;
        Ok(Self { certificate: params.self_signed(&key)?.pem(), key: key.serialize_pem() })
    }

    pub fn expires(&self) -> Result<Timestamp> {
        let (_, pem) = x509_parser::pem::parse_x509_pem(self.certificate.as_bytes())?;
        Ok(Timestamp::from_second(pem.parse_x509()?.validity().not_after.timestamp())?)
    }

    /// Kubernetes reads the user from the common name and the group from the organisation.
    pub fn client(
        &self,
        user: &str,
        group: &str,
        now: Timestamp,
        lifetime: Duration,
    ) -> Result<Credential> {
        self.issue(user, now, lifetime, |params| {
            params.distinguished_name.push(DnType::OrganizationName, group);
            params.extended_key_usages.push(ExtendedKeyUsagePurpose::ClientAuth);
        })
    }

    /// A serving certificate for these host names and addresses.
    pub fn server(&self, names: &[&str], now: Timestamp, lifetime: Duration) -> Result<Credential> {
        let owned: Vec<_> = names.iter().map(ToString::to_string).collect();
        let alternatives = CertificateParams::new(owned)?.subject_alt_names;
        self.issue(names.first().context("a server needs a name")?, now, lifetime, |params| {
            params.subject_alt_names = alternatives;
            params.extended_key_usages.push(ExtendedKeyUsagePurpose::ServerAuth);
        })
    }

    fn issue(
        &self,
        name: &str,
        now: Timestamp,
        lifetime: Duration,
        complete: impl FnOnce(&mut CertificateParams),
    ) -> Result<Credential> {
        let last = self.expires()?;
        ensure!(now < last, "the certificate authority expired at {last}");
        let expires = now.checked_add(lifetime).map_or(last, |wanted| wanted.min(last));
        let mut params = params(name, now, expires)?;
        params.use_authority_key_identifier_extension = true;
        complete(&mut params);
        let issuer = Issuer::from_ca_cert_pem(&self.certificate, KeyPair::from_pem(&self.key)?)?;
        let key = KeyPair::generate()?;
        let certificate = params.signed_by(&key, &issuer)?.pem();
        let expires = Timestamp::from_second(expires.as_second())?;
        Ok(Credential { certificate, key: key.serialize_pem(), expires })
    }
}

fn params(name: &str, now: Timestamp, expires: Timestamp) -> Result<CertificateParams> {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before =
        OffsetDateTime::from_unix_timestamp(now.checked_sub(CLOCK_SKEW)?.as_second())?;
    params.not_after = OffsetDateTime::from_unix_timestamp(expires.as_second())?;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    Ok(params)
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

    #[test]
    fn a_client_certificate_names_the_person_and_group() {
        let authority = Authority::generate("kubernetes", NOW).unwrap();
        let issued = authority.client("ada", "admins", NOW, Duration::from_hours(18)).unwrap();
        let (_, pem) = x509_parser::pem::parse_x509_pem(issued.certificate.as_bytes()).unwrap();
        let certificate = pem.parse_x509().unwrap();
        assert_eq!(certificate.subject().to_string(), "CN=ada, O=admins");
        assert_eq!(certificate.validity().not_after.timestamp(), NOW.as_second() + 18 * 3600);
        assert!(!certificate.is_ca());
    }

    #[test]
    fn a_certificate_never_outlives_its_authority() {
        let authority = Authority::generate("kubernetes", NOW).unwrap();
        let issued = authority.client("ada", "admins", NOW, Duration::MAX).unwrap();
        assert_eq!(issued.expires, authority.expires().unwrap());
        assert!(authority.client("ada", "admins", issued.expires, CLOCK_SKEW).is_err());
    }
}
