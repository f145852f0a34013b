//! Seeded mutations of valid manifests. `CLOUDUP_FUZZ_CASES` runs more of them.

use std::{env, panic::catch_unwind};

use cloudup_api::*;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::base::{TEXT, documents, load_values};

const PIECES: &[&str] = &[
    "\n",
    "\r\n",
    "\r",
    "\t",
    " ",
    "  ",
    "- ",
    ": ",
    "? ",
    "#",
    "&a ",
    "*a",
    "<<: ",
    "!!str ",
    "!",
    "|",
    ">-",
    "[",
    "]",
    "{",
    "}",
    ",",
    "'",
    "\"",
    "\\",
    "\n---\n",
    "\n...\n",
    "%YAML 1.2\n",
    "\u{feff}",
    "\u{85}",
    "\0",
    "\u{1b}[2J",
    "é",
    "𝔘",
    "${",
    "{{",
    "~",
    "kind: List",
    "items:",
    ".",
    "[0]",
];

const TEXTS: &[&str] = &[
    "",
    "a",
    "0",
    "1",
    "-1",
    "7",
    "4294967295",
    "1e999",
    "true",
    "100%",
    "4294967295%",
    "1.34",
    "1h",
    "1.18446744073709551615.0",
    "2562047788015215h",
    "0.0.0.0/0",
    "10.0.0.0/32",
    "10.0.0.0/8",
    "255.255.255.255/32",
    "::/0",
    "::/128",
    "/",
    "-",
    "é-é",
    "a=b:NoSchedule",
    "a<1",
    "us-east1-b",
    "x/y",
];

fn seeds() -> impl Iterator<Item = Rng> {
    let cases = env::var("CLOUDUP_FUZZ_CASES").map_or(1500, |count| count.parse().unwrap());
    (0..cases).map(Rng::with_seed)
}

/// What is accepted is accepted again as stored and as printed. What is refused is printable.
fn assert_sound(outcome: Result<Config, Problems>, text: &str) {
    if let Err(problems) = &outcome {
        let shown = problems.to_string();
        assert!(!shown.is_empty() && !shown.contains(|it: char| it.is_control() && it != '\n'));
    }
    for document in parse(&[Source::new("fuzz", text)]).unwrap_or_default() {
        let versions = [ApiVersion::V1Alpha2, ApiVersion::V1Alpha3];
        for again in versions.map(|it| document.to_yaml(it)).iter().chain([&document.text]) {
            let read =
                parse(&[Source::new("again", again)]).unwrap_or_else(|it| panic!("{it}\n{again}"));
            let specs: Vec<_> = read.iter().map(|it| (&it.name, &it.spec)).collect();
            assert_eq!(specs, [(&document.name, &document.spec)], "{again}");
        }
    }
}

#[test]
fn damaged_text_never_panics_and_what_is_read_can_be_stored() {
    for mut random in seeds() {
        let mut text = TEXT.to_owned();
        for _ in 0..random.usize(1..4) {
            let start = text.floor_char_boundary(random.usize(..=text.len()));
            let start = if random.bool() {
                text[..start].rfind('\n').map_or(0, |at| at + 1)
            } else {
                start
            };
            let end = text.floor_char_boundary(start + random.usize(..3) * random.usize(..6));
            text.replace_range(start..end, random.choice(PIECES).unwrap());
        }
        let run = || assert_sound(load(&[Source::new("fuzz", &text)]), &text);
        assert!(catch_unwind(run).is_ok(), "{text:?}");
    }
}

/// Sets one field somewhere under `value`, mostly to something of the right shape.
fn set_any(value: &mut Value, schema: &Value, random: &mut Rng) {
    let fields = schema["properties"].as_object().and_then(|fields| random.choice(fields));
    if let Some((name, field)) = fields.filter(|_| value.is_object() || value.is_null()) {
        set_any(&mut value[name], field, random);
    } else if let Some(items) = schema.get("items") {
        if value.get(0).is_none() {
            *value = json!([null]);
        }
        set_any(&mut value[0], items, random);
    } else {
        let text = *random.choice(TEXTS).unwrap();
        *value = match (schema["enum"].as_array(), schema["type"].as_str()) {
            (Some(choices), _) => random.choice(choices).unwrap().clone(),
            (_, Some("boolean")) => random.bool().into(),
            (_, Some("object")) => json!({*random.choice(TEXTS).unwrap(): text}),
            _ => text.into(),
        };
    }
}

#[test]
fn extreme_values_never_panic_and_what_is_read_can_be_stored() {
    for mut random in seeds() {
        let mut all = documents(*random.choice(Cloud::ALL).unwrap(), "", "");
        for _ in 0..random.usize(1..4) {
            let index = random.usize(..all.len());
            let kind = if index == 0 { Kind::Cluster } else { Kind::InstanceGroup };
            set_any(&mut all[index]["spec"], &schema::of(kind)["properties"]["spec"], &mut random);
        }
        let text = json!(all).to_string();
        assert!(catch_unwind(|| assert_sound(load_values(&all), &text)).is_ok(), "{text}");
    }
}
