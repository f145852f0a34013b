//! Seeded damage to the sources. `CLOUDUP_FUZZ_CASES` runs more of it.

use std::{env, panic::catch_unwind};

use cloudup_api::{Source, parse, yaml};
use cloudup_convert::Options;
use fastrand::Rng;
use serde_json::{Value, json};

use super::{CAPG, CAPZ, OPENSHIFT, SHOOT};

/// Replaces one value, at any depth.
fn damage(value: &mut Value, random: &mut Rng) {
    let children: Vec<&mut Value> = match value {
        Value::Object(fields) => fields.values_mut().collect(),
        Value::Array(items) => items.iter_mut().collect(),
        _ => Vec::new(),
    };
    if let Some(child) = random.choice(children).filter(|_| random.u8(..10) > 0) {
        return damage(child, random);
    }
    let others = json!([
        null, [], {}, [null], [[]], {"kind": "x"}, true, 0, -1, 4_294_967_295_u32, 1e300, "", "é", "é/é",
        "1Ei", "9e9Ti", "101%", "0.0.0.0/0", "::/0", "a\n---\nkind: Secret", "\u{1b}[2J", [value, value],
    ]);
    *value = random.choice(others.as_array().unwrap()).unwrap().clone();
}

#[test]
fn a_damaged_source_gives_an_error_or_a_readable_manifest() {
    let sources = [CAPG, CAPZ, OPENSHIFT, SHOOT].map(|text| {
        let sources = [Source::new("", text)];
        yaml::read(&sources, &mut Vec::new()).iter().map(|it| it.root.to_value()).collect::<Value>()
    });
    let cases = env::var("CLOUDUP_FUZZ_CASES").map_or(300, |count| count.parse().unwrap());
    let mut converted = 0;
    for mut random in (0..cases).map(Rng::with_seed) {
        let mut source = random.choice(&sources).unwrap().clone();
        for _ in 0..random.usize(1..3) {
            let objects = source.as_array_mut().unwrap();
            damage(&mut random.choice(objects).unwrap()["spec"], &mut random);
        }
        let sources = [Source::new("fuzz", source.to_string())];
        let run = || match cloudup_convert::convert(&sources, &Options::default()) {
            Ok(conversion) => parse(&[Source::new("output", conversion.text)]).map(|_| 1).unwrap(),
            Err(problems) => problems.0.first().map(|_| 0).unwrap(),
        };
        converted += catch_unwind(run).unwrap_or_else(|_| panic!("{source}"));
    }
    assert!(converted > 0 && converted < cases);
}
