//! The forms of text that end up in URLs, names, units and command lines.

use std::sync::LazyLock;

use regex::Regex;

pub struct Syntax {
    pub name: &'static str,
    pub help: &'static str,
    longest: usize,
    pattern: LazyLock<Option<Regex>>,
}

impl Syntax {
    pub fn allows(&self, text: &str) -> bool {
        text.len() <= self.longest && self.pattern.as_ref().is_some_and(|form| form.is_match(text))
    }
}

macro_rules! syntaxes {
    ($($constant:ident: $longest:literal, $pattern:literal, $name:literal, $help:literal;)*) => {
        $(pub static $constant: Syntax = Syntax {
            name: $name,
            help: $help,
            longest: $longest,
            pattern: LazyLock::new(|| Regex::new(concat!("^(?:", $pattern, ")$")).ok()),
        };)*

        #[test]
        fn every_pattern_compiles() {
            $(assert!($constant.pattern.is_some(), stringify!($constant));)*
        }
    };
}

syntaxes! {
    DNS_NAME: 253, r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*",
        "a DNS name",
        "use lower-case letters, digits and hyphens, in parts joined by dots, such as prod.example.com";
    GROUP_NAME: 63, r"[a-z0-9]([-a-z0-9.]*[a-z0-9])?",
        "a group's name",
        "use up to 63 lower-case letters, digits, hyphens and dots, with a letter or digit at each end";
    HOST: 253, r"(\*\.)?[A-Za-z0-9:][-A-Za-z0-9.:]*",
        "a host name or an address", "write it like api.example.com or 10.0.0.5";
    WORD: 253, r"[A-Za-z0-9][-A-Za-z0-9_.]*",
        "a plain name", "use letters, digits, hyphens, dots and underscores";
    PLACE: 63, r"[a-z][-a-z0-9]*",
        "a region or a zone", "write it in lower case with no spaces, such as us-central1, us-ord or eastus";
    RELEASE: 63, r"v?[0-9][-A-Za-z0-9_.+]*", "a release", "write it like 1.7.2";
    CONTAINER_IMAGE: 255, r"[A-Za-z0-9][-A-Za-z0-9_.:/@]*",
        "a registry or a container image", "write it like registry.example.com/path/name:tag";
    URL: 2048, r"https?://[-A-Za-z0-9_.:/@%~+=\[\]]+",
        "an http or https URL", "write it like https://host/path, with no query";
    NO_PROXY: 4096, r"[-A-Za-z0-9_.:/*, ]*",
        "a list of names and ranges", "write it like .example.com,10.0.0.0/8";
    LABEL_KEY: 317, r"([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?",
        "a Kubernetes key",
        "use up to 63 letters, digits and `-_.`, with a letter or digit at each end, after an optional `domain/`";
    LABEL_VALUE: 63, r"([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?",
        "a Kubernetes label value",
        "use up to 63 letters, digits and `-_.`, with a letter or digit at each end";
    QUANTITY: 32, r"[0-9]+(\.[0-9]+)?([mkMGTPE]|[KMGTPE]i)?", "a quantity", "write it like 4, 500m or 16Gi";
    SYSCTL: 1024, r"-?[A-Za-z0-9][-A-Za-z0-9_./*]* *=.*", "a kernel setting", "write it like vm.swappiness=10";
    PACKAGE: 253, r"[A-Za-z0-9][-A-Za-z0-9_.+:=~]*", "a package", "write it like nfs-common or curl=8.5.0-2";
    UNIT: 253, r"[A-Za-z0-9][-A-Za-z0-9_.:@]*", "a systemd unit's name", "write it like tune-disks.service";
    VARIABLE: 253, r"[A-Za-z_][A-Za-z0-9_]*",
        "a variable's name", "use letters, digits and underscores";
    ETCD_VARIABLE: 253, r"ETCD_[A-Z0-9_]+", "one of etcd's variables", "write it like ETCD_QUOTA_BACKEND_BYTES";
    FILE_MODE: 4, r"[0-7]{3,4}", "a file mode", "write it in octal, such as \"0644\"";
    MIME_TYPE: 127, r"[a-z]+/[-a-z0-9.+]+", "a MIME type", "use text/x-shellscript or text/cloud-config";

    GCE_PROJECT: 100, r"([a-z0-9][-a-z0-9.]*:)?[a-z0-9][-a-z0-9]*",
        "a GCP project's id", "use the id that `gcloud projects list` shows, not the display name";
    GCE_NAME: 63, r"[a-z]([-a-z0-9]*[a-z0-9])?",
        "a Compute Engine name",
        "use up to 63 lower-case letters, digits and hyphens, starting with a letter";
    GCE_NETWORK: 164, r"([a-z0-9][-a-z0-9.:]*/)?[a-z]([-a-z0-9]*[a-z0-9])?",
        "a GCP network or subnet", "write `name`, or `project/name` for a shared VPC";
    GCE_IMAGE: 255, r"projects/[a-z0-9][-a-z0-9.:]*/global/images/(family/)?[a-z]([-a-z0-9]*[a-z0-9])?",
        "a GCP image", "write `project/name` or `project/family/name`";
    GCE_ACCOUNT: 254, r"default|[-a-z0-9._+]+@[-a-z0-9.]+",
        "a service account", "use the account's e-mail address, or `default`";
    GCE_SCOPE: 255, r"(https://www\.googleapis\.com/auth/)?[a-z][-a-z0-9._]*",
        "an OAuth scope", "write it like cloud-platform or https://www.googleapis.com/auth/compute";
    GCE_METADATA_KEY: 128, r"[-A-Za-z0-9_]+",
        "a metadata key", "use up to 128 letters, digits, hyphens and underscores";
    GCE_KMS_KEY: 512,
        r"projects/[a-z0-9][-a-z0-9.:]*/locations/[-a-z0-9]+/keyRings/[-A-Za-z0-9_]+/cryptoKeys/[-A-Za-z0-9_]+",
        "a Cloud KMS key", "write projects/PROJECT/locations/LOCATION/keyRings/RING/cryptoKeys/KEY";
    GCE_TAG_PARENT: 32, r"[1-9][0-9]*|[a-z][-a-z0-9]{4,28}[a-z0-9]",
        "an organisation's number or a project's id", "use the one that holds the tag";
    GCE_TAG_KEY: 63, r"[A-Za-z0-9]([-A-Za-z0-9._]*[A-Za-z0-9])?",
        "a tag's key", "use up to 63 letters, digits and `._-`, with a letter or digit at each end";
    GCE_TAG_VALUE: 63, r"[A-Za-z0-9]([-A-Za-z0-9 _.@%=+:,*#&()\[\]{}]*[A-Za-z0-9])?",
        "a tag's value", "use up to 63 characters, with a letter or digit at each end";

    LINODE_IMAGE: 128, r"[a-z]+/[A-Za-z0-9][-A-Za-z0-9_.]*",
        "a Linode image", "write it like linode/ubuntu24.04 or private/12345";

    AZURE_GROUP: 90, r"[-A-Za-z0-9_.()]*[-A-Za-z0-9_()]",
        "a resource group's name", "use up to 90 letters, digits and `-_.()`, with no dot at the end";
    AZURE_NETWORK: 1024, r"(?:(?i-u:/subscriptions)(?:/[-A-Za-z0-9_.()]+)+/|[-A-Za-z0-9_.()]*[-A-Za-z0-9_()]/)?[A-Za-z0-9][-A-Za-z0-9_.]*",
        "the name of a network or a subnet", "write its name, `resource-group/name` for a network elsewhere, or its whole id";
    AZURE_USER: 32, r"[A-Za-z_][-A-Za-z0-9_]*", "a user name", "use up to 32 letters, digits, hyphens and underscores";
    AZURE_ID: 1024, r"(?i-u:/subscriptions)(/[A-Za-z0-9_][-A-Za-z0-9_.()]*)+",
        "an Azure resource's id", "use the whole id, which starts with /subscriptions/";
    AZURE_IMAGE: 1024,
        r"[-A-Za-z0-9_.]+(:[-A-Za-z0-9_.]+){3}|(?i-u:/subscriptions|/communityGalleries|/sharedGalleries)(/[A-Za-z0-9_][-A-Za-z0-9_.()]*)+",
        "an Azure image", "write `publisher:offer:sku:version`, or an image's whole id";
}
