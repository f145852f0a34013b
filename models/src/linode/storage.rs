//! Volumes, and their places on machines.

use cloudup_api::Group;
use cloudup_engine::{Auto, Graph, Key, Kind, Ref, Text};
use cloudup_tasks::linode::{Attachment, Contents, Instance, Volume};

use super::{SHORT_LABEL, labels, servers::Server};
use crate::Context;

pub(super) fn etcd_name(context: &Context<'_>, group: &Group, number: u32) -> String {
    context.names.machine(&format!("{}/etcd", group.name), number, SHORT_LABEL)
}

pub(super) fn device(volume: &str) -> String {
    format!("/dev/disk/by-id/scsi-0Linode_Volume_{volume}")
}

/// Gives the volume's id, as known once it is attached.
pub(super) fn add_etcd(
    server: &Server<'_>,
    machine: &Ref<Instance>,
    graph: &mut Graph,
) -> Option<Text> {
    let size = server.group.etcd_volume.as_ref()?.size_gb;
    let volume =
        Volume { address: Some(server.address), ..volume(server.group, size, Contents::Etcd) };
    Some(attach(server.volume.as_ref()?, volume, machine, graph).output("volumeId"))
}

pub(super) fn add_extra(
    context: &Context<'_>,
    group: &Group,
    machine: &Ref<Instance>,
    graph: &mut Graph,
) {
    for wanted in &group.linode.volumes {
        let name =
            context.names.machine(&format!("{}/{}", machine.name(), wanted.name), 0, SHORT_LABEL);
        let contents = if wanted.delete_with_machine { Contents::Scratch } else { Contents::Data };
        let volume =
            Volume { encrypted: wanted.encrypted.into(), ..volume(group, wanted.size, contents) };
        attach(&name, volume, machine, graph);
    }
}

/// A volume that the manifests have dropped stays until its machine goes, since it may be mounted.
pub(super) fn keep_mounted(context: &Context<'_>, graph: &mut Graph) {
    for found in context.snapshot.ours::<Attachment>() {
        let key = Key::new(Attachment::KIND, &found.name);
        if !graph.contains(&key) && graph.contains(found.spec.instance.key()) {
            graph.keep(&key);
        }
    }
}

fn volume(group: &Group, size_gb: u32, contents: Contents) -> Volume {
    Volume {
        group: group.name.clone(),
        region: group.region.clone(),
        size_gb,
        encrypted: Auto::Any,
        contents,
        address: None,
        labels: labels(&group.cloud_labels),
    }
}

fn attach(
    name: &str,
    volume: Volume,
    machine: &Ref<Instance>,
    graph: &mut Graph,
) -> Ref<Attachment> {
    let group = volume.group.clone();
    let volume = graph.add_to(&group, name, volume);
    graph.add_to(&group, name, Attachment { volume, instance: machine.clone() })
}
