//! Seeded damage to the sources.

use std::panic::catch_unwind;

use cloudup_api::{Source, parse, yaml};
use cloudup_convert::Options;
use serde_json::Value;

use super::{CAPG, CAPZ, OPENSHIFT, SHOOT};
use crate::fuzz::{damage, seeds};

#[test]
fn a_damaged_source_gives_an_error_or_a_readable_manifest() {
    let sources = [CAPG, CAPZ, OPENSHIFT, SHOOT].map(|text| {
        let sources = [Source::new("", text)];
        yaml::read(&sources, &mut Vec::new()).iter().map(|it| it.root.to_value()).collect::<Value>()
    });
    let mut converted = 0;
    for mut random in seeds(300) {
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
    assert!(converted > 0 && converted < seeds(300).count());
}
