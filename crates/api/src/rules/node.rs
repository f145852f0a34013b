//! What is written to a machine: units, files, packages and mirrors.

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{Check, each, syntax::*};
use crate::*;

pub fn of_cluster(spec: &ClusterSpec, check: &mut Check) {
    containerd(&spec.containerd, check);
    hooks(&spec.hooks, check);
    files(&spec.file_assets, check);
    check.texts("sysctlParameters", &spec.sysctl_parameters, &SYSCTL);
    check.texts("packages", &spec.packages, &PACKAGE);
    let Assets { container_registry, container_proxy, file_repository } = &spec.assets;
    check.text("assets.containerRegistry", container_registry, &CONTAINER_IMAGE);
    check.text("assets.containerProxy", container_proxy, &CONTAINER_IMAGE);
    check.text("assets.fileRepository", file_repository, &URL);
    check.refuse_if(
        container_registry.is_some() && container_proxy.is_some(),
        "assets.containerProxy",
        "images come from a registry or through a proxy, not both",
        "remove this or `containerRegistry`",
    );
    if let Some(proxy) = &spec.egress_proxy {
        check.text("egressProxy.httpProxy.host", &proxy.http_proxy.host, &HOST);
        check.text("egressProxy.excludes", &proxy.excludes, &NO_PROXY);
    }
}

pub fn of_group(spec: &GroupSpec, check: &mut Check) {
    containerd(&spec.containerd, check);
    hooks(&spec.hooks, check);
    files(&spec.file_assets, check);
    check.texts("sysctlParameters", &spec.sysctl_parameters, &SYSCTL);
    check.texts("packages", &spec.packages, &PACKAGE);
    let parts = || each("additionalUserData", &spec.additional_user_data);
    check.distinct(parts().map(|(path, part)| (format!("{path}.name"), &part.name)));
    for (path, part) in parts() {
        check.text(&format!("{path}.name"), &part.name, &WORD);
        check.text(&format!("{path}.type"), &part.r#type, &MIME_TYPE);
    }
    if spec.user_data.is_some() {
        check.forbid(
            &[
                "additionalUserData",
                "containerd",
                "fileAssets",
                "hooks",
                "kubelet",
                "packages",
                "sysctlParameters",
            ],
            "`userData` replaces cloudup's bootstrap, which is what would apply this",
            "remove one of them",
        );
    }
}

fn containerd(containerd: &Containerd, check: &mut Check) {
    check.text("containerd.version", &containerd.version, &RELEASE);
    check.text("containerd.logLevel", &containerd.log_level, &WORD);
    check.text("containerd.sandboxImage", &containerd.sandbox_image, &CONTAINER_IMAGE);
    if let Some(runc) = &containerd.runc {
        check.text("containerd.runc.version", &runc.version, &RELEASE);
    }
    for (registry, mirrors) in &containerd.registry_mirrors {
        let path = format!("containerd.registryMirrors.{registry}");
        check.text(&path, Some(registry).filter(|name| *name != "*"), &HOST);
        check.texts(&path, mirrors, &URL);
    }
}

fn hooks(hooks: &[Hook], check: &mut Check) {
    for (path, hook) in each("hooks", hooks) {
        check.text(&format!("{path}.name"), &hook.name, &UNIT);
        check.texts(&format!("{path}.requires"), &hook.requires, &UNIT);
        check.texts(&format!("{path}.before"), &hook.before, &UNIT);
        check.refuse_if(
            !hook.disabled && hook.manifest.is_some() == hook.exec_container.is_some(),
            &path,
            "a hook runs either a `manifest` or an `execContainer`",
            "give exactly one of them",
        );
        let has_more =
            !hook.requires.is_empty() || !hook.before.is_empty() || hook.exec_container.is_some();
        check.refuse_if(
            hook.use_raw_manifest && has_more,
            &format!("{path}.useRawManifest"),
            "a raw manifest is the whole unit",
            "move `requires`, `before` and the container into the manifest",
        );
        let Some(container) = &hook.exec_container else { continue };
        check.text(&format!("{path}.execContainer.image"), &container.image, &CONTAINER_IMAGE);
        for name in container.environment.keys() {
            check.text(&format!("{path}.execContainer.environment.{name}"), name, &VARIABLE);
        }
    }
}

fn files(files: &[FileAsset], check: &mut Check) {
    for (path, file) in each("fileAssets", files) {
        check.text(&format!("{path}.name"), &file.name, &WORD);
        check.text(&format!("{path}.mode"), &file.mode, &FILE_MODE);
        let is_plain = |target: &String| {
            let parts = target.strip_prefix('/').map(|rest| rest.split('/'));
            parts.is_some_and(|mut parts| parts.all(|part| !["", ".", ".."].contains(&part)))
        };
        check.refuse_if(
            !file.path.iter().all(is_plain),
            &format!("{path}.path"),
            "this is not a file's whole path",
            "start it with `/`, and leave out `..`",
        );
        let packed = || file.content.split_ascii_whitespace().collect::<String>();
        check.refuse_if(
            file.is_base64 && BASE64_STANDARD.decode(packed()).is_err(),
            &format!("{path}.content"),
            "this is not base64",
            "encode it with `base64`, or remove `isBase64`",
        );
    }
}
