//! Damaged replies, stored files and flags, given to the binary. It may refuse, but never crash.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    process::Command,
    sync::Arc,
};

use fastrand::Rng;
use regex::Regex;
use serde_json::{Value, json};

use super::{damage, fray, odd_text, seeds, spliced};
use crate::{
    harness::{Run, World, example},
    input::{
        drives_a_terminal,
        impostor::{Impostor, reply},
    },
};

const PREVIEWS: [&str; 7] = [
    "update cluster --full",
    "update cluster -o markdown",
    "rolling-update cluster",
    "get instances",
    "graph",
    "toolbox dump",
    "delete cluster",
];

#[derive(Default)]
struct Outcomes {
    accepted: usize,
    refusals: Vec<String>,
    faults: Vec<String>,
}

impl Outcomes {
    fn run(&mut self, command: &mut Command, case: impl std::fmt::Debug) {
        let run = Run::of(command);
        let said = run.to_string();
        let shown = |line: &&str| drives_a_terminal(line) || line.contains("panicked");
        let fault = said.split('\n').find(shown);
        if fault.is_some() || !matches!(run.status, Some(0 | 1)) {
            self.faults.push(format!(
                "{case:?}: {:?} {:.300?}",
                run.status,
                fault.unwrap_or(&run.stderr)
            ));
        }
        match run.status {
            Some(0) => self.accepted += 1,
            _ => self.refusals.push(format!("{case:?}: {:.200}", run.stderr)),
        }
    }

    #[track_caller]
    fn assert_sound(self) {
        assert!(self.faults.is_empty(), "{}", self.faults.join("\n"));
        println!("{} accepted; refused: {:#?}", self.accepted, self.refusals);
        assert!(self.accepted > 0 && !self.refusals.is_empty(), "the damage shows nothing");
    }
}

fn on_three_clouds() -> World {
    let world = World::new();
    world.converge(&example("three-clouds.yaml"));
    world
}

/// Answers as the sandbox does, but for the requests that the seed picks.
fn garbling(world: Arc<World>, seed: u64) -> Impostor {
    Impostor::new(move |head, _, stream| {
        // A program that has given up closes its other connections unused.
        let Some((method, rest)) = head.split_once(' ') else { return Ok(()) };
        let target = rest.split(' ').next().unwrap();
        let mut hasher = DefaultHasher::new();
        (seed, target.split('?').next()).hash(&mut hasher);
        let mut random = Rng::with_seed(hasher.finish());
        let mut answer = world.sandbox.call(method, target, json!({}));
        // Most cases keep every reply's shape, so that the damage gets past the first reader.
        let is_rough = seed.is_multiple_of(4);
        fray(&mut answer.body, [400, 400, 80, 15][seed as usize % 4], &mut random);
        if is_rough && random.u8(..60) == 0 {
            let entries = json!([{"reason": "a", "field": "b", "message": "c"}]);
            let error = json!({"code": "d", "message": "e", "errors": entries, "details": entries});
            (answer.status, answer.body) = (403, json!({"error": error, "errors": entries}));
        }
        if answer.status == 403 || (is_rough && random.u8(..16) == 0) {
            (0..random.u8(1..8)).for_each(|_| damage(&mut answer.body, &mut random));
        }
        reply(stream, &format!("{} X", answer.status), answer.body)
    })
}

#[test]
fn damaged_ids_links_marks_and_errors_from_a_cloud_crash_nothing() {
    let (world, mut outcomes) = (Arc::new(on_three_clouds()), Outcomes::default());
    for (seed, mut random) in (0..).zip(seeds(16)) {
        let preview = random.choice(PREVIEWS).unwrap();
        let mut command = world.capped(&format!("{preview} --name three.k8s.local"));
        garbling(Arc::clone(&world), seed).replace_clouds(&world, &mut command);
        outcomes.run(&mut command, (seed, preview));
    }
    outcomes.assert_sound();
}

#[test]
fn a_damaged_ledger_revision_keyring_or_saved_plan_crashes_nothing() {
    let (world, mut outcomes) = (on_three_clouds(), Outcomes::default());
    world.run("edit cluster three.k8s.local --set spec.cloudLabels.a=b").ok();
    world.run("update cluster -f cluster.yaml --save-plan plan.json").ok();
    let store = "state/_cloudup/three.k8s.local";
    let files: [(String, &[&str]); 5] = [
        (format!("{store}/cluster.json"), &PREVIEWS),
        (format!("{store}/cluster.json"), &["history", "get all", "get clusters"]),
        (
            format!("{store}/revisions/00000001.json"),
            &["history --revision 1 --diff", "rollback --to 1"],
        ),
        (format!("{store}/secrets.json"), &["get keypairs", "export kubeconfig --admin"]),
        ("plan.json".into(), &["update cluster -f cluster.yaml --plan plan.json"]),
    ];
    for (seed, mut random) in seeds(30).enumerate() {
        let (file, commands) = random.choice(&files).unwrap();
        let whole = fs::read(world.path(file)).unwrap();
        let mut value: Value = serde_json::from_slice(&whole).unwrap();
        match random.bool() {
            true => damage(&mut value, &mut random),
            false => fray(&mut value, 12, &mut random),
        }
        world.write(file, value.to_string());
        let command = random.choice(*commands).unwrap();
        let case = (seed, file, command);
        outcomes.run(&mut world.capped(&format!("{command} --name three.k8s.local")), case);
        world.write(file, whole);
    }
    outcomes.assert_sound();
}

#[test]
fn odd_values_of_flags_crash_nothing() {
    let (world, mut outcomes) = (World::new(), Outcomes::default());
    let help = world.run("create cluster -h").ok().stdout;
    let own = help.split("Global options").next().unwrap();
    let flags = Regex::new(r"(?m)^ +(?:-\w, )?(--[\w-]+) <").unwrap();
    let flags = flags.captures_iter(own).map(|it| it[1].to_owned());
    let flags = Vec::from_iter(flags.filter(|flag| flag != "--ssh-public-key"));
    let places = [
        ["--project=my-project", "--zones=us-central1-a"],
        ["--cloud=linode", "--zones=us-ord"],
        ["--azure-subscription-id=00000000-0000-0000-0000-000000000001", "--zones=eastus-1"],
    ];
    let samples = ["3", "4294967295", "a=b,c=d", "10.0.0.0/8", "us-east1-b", "1.34.1"];
    let paths = ["spec.sshAccess[0]=a", "spec.subnets[0].cidr=b", "spec.cloudLabels.a=b"];
    for mut random in seeds(60) {
        let flag = if random.bool() { random.choice(&flags).unwrap() } else { "--set" };
        let value = match random.u8(..3) {
            _ if flag.ends_with("set") => spliced(random.choice(paths).unwrap(), &mut random),
            0 => odd_text(&mut random),
            1 => random.choice(samples).unwrap().to_owned(),
            _ => spliced(random.choice(samples).unwrap(), &mut random),
        };
        let place = random.choice(places).unwrap().into_iter().filter(|it| !it.starts_with(flag));
        let mut command = world.capped("create cluster a.k8s.local --dry-run");
        outcomes.run(command.args(place).arg(format!("{flag}={value}")), (flag, &value));
    }
    outcomes.assert_sound();
}
