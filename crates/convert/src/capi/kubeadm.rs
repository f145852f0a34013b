//! What a kubeadm bootstrap configuration says of the Node.

use cloudup_api::{GroupSpec, Taint};

use crate::{field::Field, input::Input, kubernetes};

pub fn bootstrap(input: &Input, source: &Field, group: &mut GroupSpec) {
    source.at("dataSecretName").dropped("cloudup writes its own user data");
    let reference = source.at("configRef");
    match reference.present(|reference| input.follow(reference)) {
        Some(Ok(config)) if config.is("KubeadmConfig") => node(&config.at("spec"), group),
        Some(Ok(config)) if config.is("KubeadmConfigTemplate") => {
            node(&config.at("spec.template.spec"), group)
        }
        Some(Err(missing)) => {
            reference.to_do(format!("{missing}, so its node labels and taints are lost"))
        }
        Some(Ok(_)) | None => {}
    }
}

pub fn node(config: &Field, group: &mut GroupSpec) {
    for stage in ["initConfiguration", "joinConfiguration"] {
        let registration = config.at(stage).at("nodeRegistration");
        registration.at("name").dropped("a Node has its machine's name");
        group.taints.extend(kubernetes::taints(&registration.at("taints")));
        for (flag, value) in arguments(&registration.at("kubeletExtraArgs")) {
            kubelet_flag(&flag, &value, group);
        }
    }
    group.taints.sort();
    group.taints.dedup();
    config.at("files").dropped("files may hold secrets; copy those that you need to `fileAssets`");
    for commands in ["preKubeadmCommands", "postKubeadmCommands"].map(|name| config.at(name)) {
        if !commands.items().is_empty() {
            commands.dropped("commands may hold secrets; copy those that you need to `hooks`");
        }
    }
    if config.at("format").text().is_some_and(|format| format.eq_ignore_ascii_case("ignition")) {
        config
            .at("format")
            .to_do("the image boots with Ignition, and cloudup needs cloud-init; change `image`");
    }
}

/// A map in v1beta1, and a list of names and values in v1beta2.
fn arguments<'a>(source: &Field<'a>) -> Vec<(String, Field<'a>)> {
    if source.node.is_some_and(|node| node.items().is_empty() && !node.entries().is_empty()) {
        source.entries().into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    } else if source.node.is_some_and(|node| !node.items().is_empty()) {
        source.items().iter().map(|item| (item.at("name").required(), item.at("value"))).collect()
    } else {
        Vec::new()
    }
}

fn kubelet_flag(flag: &str, value: &Field, group: &mut GroupSpec) {
    match flag {
        "node-labels" => {
            let text = value.text().unwrap_or_default();
            let pairs = text.split_terminator(',').map(|it| it.split_once('=').unwrap_or((it, "")));
            group
                .node_labels
                .extend(pairs.map(|(key, value)| (key.trim().into(), value.trim().into())));
        }
        "register-with-taints" => {
            let read = |text: &str| {
                text.split(',')
                    .map(|it| it.trim().parse::<Taint>().ok())
                    .collect::<Option<Vec<_>>>()
            };
            group.taints.extend(value.read("a list of taints", read).unwrap_or_default());
        }
        "max-pods" => {
            group.kubelet.0.extend(value.number::<u32>().map(|it| ("maxPods".into(), it.into())))
        }
        "cloud-provider" => value.dropped("cloudup sets up the cloud's controller itself"),
        _ => value.dropped("see `cloudup explain instancegroup.spec.kubelet` for a counterpart"),
    }
}
