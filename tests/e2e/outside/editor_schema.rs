//! The JSON Schema, read by a validator that others wrote.

use std::fs;

use crate::harness::{Run, World, edited, example, project, tool};

const VALIDATE: &str = "
import json, sys, jsonschema, yaml
schema = json.load(open(sys.argv[1]))
for document in filter(None, yaml.safe_load_all(sys.stdin)):
    jsonschema.validate(document, schema)
";

#[test]
#[ignore = "needs tests/tools/install"]
fn an_editor_accepts_each_example_in_both_versions_and_marks_a_misspelt_field() {
    let world = World::new();
    let validate = |manifests: &str| {
        let mut python = world.bare(tool("cloud-init-python"));
        Run::fed(python.args(["-c", VALIDATE]).arg(project("docs/cloudup.schema.json")), manifests)
    };
    let files = fs::read_dir(project("examples")).unwrap().map(|entry| entry.unwrap().path());
    let mut all = Vec::new();
    for file in files.filter(|file| file.extension().is_some_and(|it| it == "yaml")) {
        all.push(fs::read_to_string(&file).unwrap());
        all.push(world.run_bare(&format!("convert -f {}", file.display())).ok().stdout);
    }
    validate(&all.join("\n---\n")).ok();
    validate(&edited(&example("multi-cloud.yaml"), "minSize", "minSise")).fails("minSise");
}
