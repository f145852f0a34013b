//! What is installed on a machine, beside Kubernetes.

use std::collections::BTreeMap;

use super::*;

object! {
    pub struct Containerd {
        /// The release to install.
        pub version: Option<String>,
        /// A whole `config.toml`, in place of cloudup's.
        #[schemars(extend("x-verbatim" = true))]
        pub config_override: Option<String>,
        /// How much containerd logs, such as `info`.
        pub log_level: Option<String>,
        /// Mirrors for each registry.
        pub registry_mirrors: BTreeMap<String, Vec<String>>,
        /// The pause image.
        pub sandbox_image: Option<String>,
        /// Uses the image's own containerd.
        pub skip_install: Option<bool>,
        /// The program that starts containers.
        pub runc: Option<Runc>,
    }

    pub struct Runc {
        /// The release to install.
        pub version: Option<String>,
    }

    pub struct Bootstrap {
        /// How long each step of setting up a machine may take. Default: `10m`.
        pub timeout: Option<Duration>,
    }

    pub struct Assets {
        /// A registry that holds copies of Kubernetes's images.
        pub container_registry: Option<String>,
        /// A pull-through proxy for Kubernetes's images.
        pub container_proxy: Option<String>,
        /// The URL of a mirror of the programs that machines download.
        pub file_repository: Option<String>,
    }

    #[schemars(extend("required" = ["httpProxy"]))]
    pub struct EgressProxy {
        /// The proxy for HTTP and HTTPS.
        pub http_proxy: HttpProxy,
        /// Names and ranges to reach directly, with commas between them.
        pub excludes: Option<String>,
    }

    #[schemars(extend("required" = ["host"]))]
    pub struct HttpProxy {
        /// The proxy's name or address.
        pub host: String,
        /// The proxy's port.
        pub port: Option<u16>,
    }

    pub struct Hook {
        /// The unit's name.
        pub name: Option<String>,
        /// The roles that get the unit. Default: all.
        pub roles: Vec<Role>,
        /// Switches the unit off.
        pub disabled: bool,
        /// Units that this one needs.
        pub requires: Vec<String>,
        /// Units that wait for this one.
        pub before: Vec<String>,
        /// The unit's `[Service]` section, or the whole unit with `useRawManifest`.
        #[schemars(extend("x-verbatim" = true))]
        pub manifest: Option<String>,
        /// Takes `manifest` as the whole unit.
        pub use_raw_manifest: bool,
        /// A privileged container to run, in place of `manifest`.
        pub exec_container: Option<ExecContainer>,
    }

    #[schemars(extend("required" = ["image"]))]
    pub struct ExecContainer {
        /// The container's image.
        pub image: String,
        /// The program and its arguments.
        #[schemars(extend("x-verbatim" = true))]
        pub command: Vec<String>,
        /// The container's environment.
        #[schemars(extend("x-verbatim" = true))]
        pub environment: StringMap,
    }

    #[schemars(extend("required" = ["name", "content"]))]
    pub struct FileAsset {
        /// Tells the files apart.
        pub name: String,
        /// Where the file goes. Default: `/srv/kubernetes/assets/NAME`.
        pub path: Option<String>,
        /// The roles that get the file. Default: all.
        pub roles: Vec<Role>,
        /// What the file holds. Anyone who can read user data can read it.
        #[schemars(extend("x-verbatim" = true))]
        pub content: String,
        /// Says that `content` is in base64.
        pub is_base64: bool,
        /// The file's permissions in octal. Default: `0440`.
        pub mode: Option<String>,
    }

    #[schemars(extend("required" = ["name", "type", "content"]))]
    pub struct UserDataPart {
        /// The part's file name.
        pub name: String,
        /// The part's MIME type, such as `text/x-shellscript` or `text/cloud-config`.
        pub r#type: String,
        /// What the part holds.
        #[schemars(extend("x-verbatim" = true))]
        pub content: String,
    }
}
