//! The small syntaxes, read in this process.

use std::{
    fmt::{Debug, Display},
    panic::catch_unwind,
    str::FromStr,
};

use cloudup_api::{Amount, ApiVersion, Cloud, Duration, Kind, Source, Taint, parse, schema};
use cloudup_state::Location;
use serde_json::{Value, json};

use super::{odd_text, seeds, spliced};
use crate::input::{
    cluster_on,
    text::{documents, merge, plantings},
};

fn assert_what_is_read_prints_back<T: FromStr + Display + PartialEq + Debug>(samples: &[&str]) {
    let mut accepted = 0;
    for mut random in seeds(3000) {
        let text = spliced(random.choice(samples).unwrap(), &mut random);
        if let Ok(value) = text.parse::<T>() {
            assert_eq!(value.to_string().parse().ok().as_ref(), Some(&value), "{text:?}");
            accepted += 1;
        }
    }
    assert!(accepted > 0);
}

#[test]
fn durations_amounts_and_taints_read_back_as_they_are_printed() {
    assert_what_is_read_prints_back::<Duration>(&["1h30m", "1.5s", "0", "300ms", "2h0.000000001s"]);
    assert_what_is_read_prints_back::<Amount>(&["25%", "3"]);
    assert_what_is_read_prints_back::<Taint>(&["a.b/c=d:NoSchedule", "a:NoExecute"]);
}

#[test]
fn a_state_store_reads_back_as_it_is_printed() {
    assert_what_is_read_prints_back::<Location>(&[
        "gs://bucket/a/b",
        "s3://bucket",
        "linode://bucket/a",
        "azureblob://account/container/a",
        "file:///srv/my%20state",
        "a/state",
    ]);
}

/// The builders read image names, versions, ids and sizes that validation has let through.
#[test]
fn a_manifest_with_any_value_in_any_field_is_built_or_refused() {
    let samples = [
        "1.34.1",
        "90s",
        "project/family/name",
        "publisher:offer:sku:latest",
        "linode/debian12",
        "projects/p/regions/r/things/t",
        "/subscriptions/s/resourceGroups/g/providers/Microsoft.Network/virtualNetworks/n",
        "10.0.0.0/24",
        "a=b",
    ];
    let mut built = 0;
    for mut random in seeds(400) {
        let mut all = documents(&cluster_on(*random.choice(Cloud::ALL).unwrap()));
        let image = spliced("registry.example:5000/a/b:1@sha256:00", &mut random);
        all[2]["spec"]["hooks"] = json!([{"execContainer": {"image": image}}]);
        let value = match random.bool() {
            true => json!(spliced(random.choice(samples).unwrap(), &mut random)),
            false => json!(random.choice([0, 1, 255, i32::MAX as u32, u32::MAX])),
        };
        let index = random.usize(..all.len());
        let kind = if index == 0 { Kind::Cluster } else { Kind::InstanceGroup };
        let choices = plantings(&schema::of(kind)["properties"]["spec"], &value);
        merge(&mut all[index]["spec"], random.choice(&choices).unwrap());
        let text = json!(all).to_string();
        let check = || {
            let read = parse(&[Source::new("fuzz", &text)]);
            read.is_ok_and(|it| cloudup_workflows::check::check(&it).is_ok())
        };
        built += usize::from(catch_unwind(check).unwrap_or_else(|_| panic!("{text}")));
    }
    assert!(built > 0);
}

#[test]
fn set_changes_its_field_to_exactly_its_value_and_no_other() {
    let start = "apiVersion: kops.k8s.io/v1alpha3\nkind: InstanceGroup\nmetadata: {name: a}\nspec:";
    let specs = [
        "\n  role: Node\n  image: old # why\n  nodeLabels:\n    a: b\n  zones:\n  - c\n  minSize: 1\n",
        " {role: Node, image: old, nodeLabels: {a: b}, zones: [c]}\n",
        "\n    role: Node",
        "\r\n  role: Node\r\n  nodeLabels: {}\r\n  image: >-\r\n    old\r\n",
        "\n  role: Node\n  cloudLabels: &same\n    a: b\n  nodeLabels: *same\n  image: 'old'\n",
    ];
    let read = |text: String| parse(&[Source::new("", text)]).map(|mut all| all.remove(0));
    let mut wrong = Vec::new();
    let mut changed = 0;
    for mut random in seeds(1500) {
        let old = read(format!("{start}{}", random.choice(specs).unwrap())).unwrap();
        let text = format!("{}z", odd_text(&mut random)).replace([',', '='], "");
        let (assignment, change) = match random.u8(..4) {
            0 => (format!("spec.image={text}"), json!({"image": text})),
            1 => (format!("spec.zones=a,{text}"), json!({"zones": ["a", text]})),
            2 => (format!("spec.nodeLabels.a={text}"), json!({"nodeLabels": {"a": text}})),
            _ => (
                format!("spec.nodeLabels.k{text}=v"),
                json!({"nodeLabels": {format!("k{text}"): "v"}}),
            ),
        };
        let Some(new) =
            old.changed(std::slice::from_ref(&assignment), &[]).ok().and_then(|it| read(it).ok())
        else {
            continue;
        };
        let mut wanted: Value = old.to_value(ApiVersion::V1Alpha3);
        merge(&mut wanted["spec"], &change);
        if new.to_value(ApiVersion::V1Alpha3) != wanted {
            wrong.push(format!("{assignment:?} gave {:?}", new.text.replace(start, "")));
        }
        changed += 1;
    }
    assert!(
        changed > 0 && wrong.is_empty(),
        "{} wrong: {:#?}",
        wrong.len(),
        &wrong[..wrong.len().min(25)]
    );
}
