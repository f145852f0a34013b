//! Gardener's kubelet settings, under kops's names.

use cloudup_api::Kubelet;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::field::Field;

/// Settings that are one value: Gardener's name, then kops's.
const SINGLE: &[(&str, &str)] = &[
    ("containerLogMaxFiles", "containerLogMaxFiles"),
    ("containerLogMaxSize", "containerLogMaxSize"),
    ("cpuCFSQuota", "cpuCFSQuota"),
    ("cpuManagerPolicy", "cpuManagerPolicy"),
    ("evictionMaxPodGracePeriod", "evictionMaxPodGracePeriod"),
    ("evictionPressureTransitionPeriod", "evictionPressureTransitionPeriod"),
    ("failSwapOn", "failSwapOn"),
    ("imageGCHighThresholdPercent", "imageGCHighThresholdPercent"),
    ("imageGCLowThresholdPercent", "imageGCLowThresholdPercent"),
    ("maxParallelImagePulls", "maxParallelImagePulls"),
    ("maxPods", "maxPods"),
    ("podPidsLimit", "podPidsLimit"),
    ("protectKernelDefaults", "protectKernelDefaults"),
    ("registryBurst", "registryBurst"),
    ("registryPullQPS", "registryPullQPS"),
    ("seccompDefault", "seccompDefault"),
    ("serializeImagePulls", "serializeImagePulls"),
];

const SIGNALS: &[(&str, &str)] = &[
    ("memoryAvailable", "memory.available"),
    ("imageFSAvailable", "imagefs.available"),
    ("imageFSInodesFree", "imagefs.inodesFree"),
    ("nodeFSAvailable", "nodefs.available"),
    ("nodeFSInodesFree", "nodefs.inodesFree"),
];

pub fn settings(source: &Field) -> Kubelet {
    let mut kubelet = Kubelet::default();
    let mut set = |name: &str, value: Value| _ = kubelet.0.insert(name.into(), value);
    for (theirs, ours) in SINGLE {
        if let Some(text) = source.at(theirs).text() {
            let typed = text.parse().ok().filter(|it: &Value| it.is_u64() || it.is_boolean());
            set(ours, typed.unwrap_or(text.into()));
        }
    }
    for name in ["featureGates", "kubeReserved", "systemReserved"] {
        let mut map = source.at(name).map();
        let storage = map.remove("ephemeralStorage");
        map.extend(storage.map(|size| ("ephemeral-storage".into(), size)));
        if !map.is_empty() {
            set(name, json!(map));
        }
    }
    for (name, sign) in [
        ("evictionHard", '<'),
        ("evictionSoft", '<'),
        ("evictionSoftGracePeriod", '='),
        ("evictionMinimumReclaim", '='),
    ] {
        let threshold = |(theirs, ours): &(&str, &str)| {
            Some(format!("{ours}{sign}{}", source.at(name).at(theirs).text()?))
        };
        let text = SIGNALS.iter().filter_map(threshold).join(",");
        if !text.is_empty() {
            set(name, text.into());
        }
    }
    kubelet
}
