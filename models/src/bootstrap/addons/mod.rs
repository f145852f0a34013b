//! The Helm releases that the control plane keeps installed.

mod autoscaler;
mod charts;
mod clouds;
mod networks;

use cloudup_engine::{Graph, Part, Text, digest_of};
use serde_json::{Value, json};

use self::charts::Chart;
use super::{Access, labels, network};
use crate::Context;

/// Surrounds the name of a value that only the apply knows. No manifest can hold this character.
const HOLE: char = '\u{1}';

pub(super) struct Addon {
    pub name: &'static str,
    source: Source,
    values: Value,
    /// A Secret that the user makes, and until then the add-on waits.
    needs_secret: Option<&'static str>,
}

enum Source {
    Upstream(Chart),
    /// The one template of a chart, for what upstream publishes no chart of.
    Own(&'static str),
}

impl Addon {
    fn upstream(chart: Chart, values: Value) -> Self {
        Self { name: chart.name, source: Source::Upstream(chart), values, needs_secret: None }
    }

    fn own(name: &'static str, template: &'static str, values: Value) -> Self {
        Self { name, source: Source::Own(template), values, needs_secret: None }
    }

    /// Differs whenever the release does.
    pub fn describe(&self) -> String {
        let settings = digest_of(&self.release());
        match &self.source {
            Source::Upstream(chart) => format!("{}, settings {settings:.8}", chart.version),
            Source::Own(_) => format!("settings {settings:.8}"),
        }
    }

    fn release(&self) -> Value {
        let mut release = match &self.source {
            Source::Upstream(Chart { name, repository, version, namespace }) => {
                json!({"chart": name, "repository": repository, "version": version, "namespace": namespace})
            }
            Source::Own(template) => {
                let chart = format!("{{apiVersion: v2, name: {}, version: 1.0.0}}", self.name);
                json!({"files": {"Chart.yaml": chart, "templates/all.yaml": template}, "namespace": "kube-system"})
            }
        };
        release["values"] = self.values.clone();
        if let Some(secret) = self.needs_secret {
            release["needsSecret"] = secret.into();
        }
        release
    }
}

/// In the order of installation.
pub(super) fn wanted(context: &Context<'_>, access: &Access, graph: &mut Graph) -> Vec<Addon> {
    let (config, spec) = (context.config, &context.config.spec);
    let mut addons = Vec::from_iter(networks::plugin(config));
    addons.extend(clouds::integration(context, access, graph));
    addons.extend(autoscaler::addon(config, access, graph));
    if spec.metrics_server.enabled {
        let values = json!({"args": ["--kubelet-insecure-tls"]});
        // Only the control plane is let through to the kubelets in other clouds.
        let values = if network::spans_clouds(config) { on_control_plane(values) } else { values };
        addons.push(Addon::upstream(charts::METRICS_SERVER, values));
    }
    if spec.cert_manager.enabled && spec.cert_manager.managed != Some(false) {
        // The check is a hook, for which Helm would wait until there are nodes to run it.
        let mut values =
            json!({"crds": {"enabled": true, "keep": true}, "startupapicheck": {"enabled": false}});
        if let Some(issuer) = &spec.cert_manager.default_issuer {
            values["ingressShim"] =
                json!({"defaultIssuerName": issuer, "defaultIssuerKind": "ClusterIssuer"});
        }
        addons.push(Addon::upstream(charts::CERT_MANAGER, values));
    }
    addons
}

pub(super) fn document(addons: &[Addon]) -> Value {
    let ordered = |(order, addon): (usize, &Addon)| {
        let mut release = addon.release();
        release["order"] = order.into();
        (addon.name, release)
    };
    addons.iter().enumerate().map(ordered).collect()
}

/// The document as text, with the outputs of other tasks in its holes.
pub(super) fn fill(document: &Value, access: &Access) -> Text {
    let mark = json!(HOLE).to_string();
    let mut text = Text::default();
    for (at, piece) in document.to_string().split(mark.trim_matches('"')).enumerate() {
        let output = access.controller.get(piece).filter(|_| at % 2 == 1);
        text.push(output.cloned().unwrap_or_else(|| piece.into()));
    }
    text
}

/// The cloud controller's settings, by its own keys.
fn controller_settings(access: &Access) -> Value {
    let value = |key: &str, text: &Text| match text.parts() {
        [Part::Literal(known)] => known.clone(),
        _ => format!("{HOLE}{key}{HOLE}"),
    };
    access.controller.iter().map(|(key, text)| (*key, value(key, text))).collect()
}

/// Adds what places a pod on the control plane, whatever its groups are tainted with.
fn on_control_plane(mut values: Value) -> Value {
    values["nodeSelector"] = json!({labels::CONTROL_PLANE: ""});
    values["tolerations"] = json!([{"operator": "Exists", "effect": "NoSchedule"}]);
    values
}

/// A pod with the host's network holds its ports, so its successor cannot start beside it.
fn stop_before_starting() -> Value {
    json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}})
}
