//! The four jobs of a cluster's life, and what the cloud must hold after each.

use std::{
    collections::BTreeMap,
    process::{Child, Command, Stdio},
    sync::OnceLock,
    thread::sleep,
    time::{Duration, Instant},
};

use cloudup_sandbox::{Faults, Timing};
use serde_json::{Value, json};

use crate::harness::{Run, World, edited};

const PATIENCE: Duration = Duration::from_secs(300);
const SETTLING: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Job {
    Create,
    Change,
    Roll,
    Delete,
}

pub const JOBS: [Job; 4] = [Job::Create, Job::Change, Job::Roll, Job::Delete];

/// How often each field occurs, and each value that is a plain word. Unlike the contents, it does
/// not depend on the ids, names and addresses that the cloud picks.
type Census = BTreeMap<String, usize>;

pub struct Cloud {
    pub name: &'static str,
    pub manifests: &'static str,
    /// The machine types before and after the change.
    types: (&'static str, &'static str),
    /// The writes of each job, and the census after it, in a life in which nothing went wrong.
    undisturbed: OnceLock<Vec<(u64, Census)>>,
}

pub static GCE: Cloud =
    Cloud::new("gce", include_str!("gce.yaml"), ("e2-standard-2", "e2-standard-4"));
pub static LINODE: Cloud =
    Cloud::new("linode", include_str!("linode.yaml"), ("g6-standard-2", "g6-standard-4"));
pub static AZURE: Cloud =
    Cloud::new("azure", include_str!("azure.yaml"), ("Standard_D2s_v5", "Standard_D4s_v5"));
pub static CLOUDS: [&Cloud; 3] = [&GCE, &LINODE, &AZURE];

impl Cloud {
    const fn new(
        name: &'static str,
        manifests: &'static str,
        types: (&'static str, &'static str),
    ) -> Self {
        Self { name, manifests, types, undisturbed: OnceLock::new() }
    }

    fn changed(&self) -> String {
        let changed = self.manifests.replace(self.types.0, self.types.1);
        let changed = edited(&changed, "minSize: 2\n  maxSize: 2", "minSize: 3\n  maxSize: 3");
        let changed = edited(&changed, "team: platform", "owner: payments");
        edited(&changed, "sshAccess: [203.0.113.0/24]", "sshAccess: [198.51.100.0/24]")
    }

    pub fn writes(&'static self, job: Job) -> u64 {
        self.undisturbed(job).0
    }

    fn undisturbed(&'static self, job: Job) -> &'static (u64, Census) {
        let live = || {
            let life = Life::new(self);
            let censuses = JOBS.map(|job| {
                let requests = life.world.requests_during(|| Run::of(&mut life.command(job)).ok());
                // The slowest machine runs 60 ms after it was asked for.
                sleep(Duration::from_millis(300));
                (requests.iter().filter(|it| it.write).count() as u64, life.census())
            });
            assert!(censuses[0].1 != censuses[1].1 && censuses[2].1 != censuses[3].1);
            censuses.to_vec()
        };
        &self.undisturbed.get_or_init(live)[job as usize]
    }
}

/// A cluster-to-be, beside a neighbour whose name ends like its own.
pub struct Life {
    pub world: World,
    cloud: &'static Cloud,
    neighbour: Value,
}

impl Life {
    pub fn new(cloud: &'static Cloud) -> Self {
        let world = World::new();
        world.update(&cloud.manifests.replace("life.", "next.life."), "--yes").ok();
        sleep(Duration::from_millis(300));
        world.write("first.yaml", cloud.manifests);
        world.write("second.yaml", cloud.changed());
        Self { neighbour: world.dump(), world, cloud }
    }

    /// Unlike the sandbox's own token, the ones from this login can expire.
    pub fn command(&self, job: Job) -> Command {
        let mut command = self.world.command(match job {
            Job::Create => "update cluster -f first.yaml --yes",
            Job::Change => "update cluster -f second.yaml --yes",
            Job::Roll => {
                "rolling-update cluster --name life.example.com --yes --control-plane-interval 0 \
                 --node-interval 0"
            }
            Job::Delete => "delete cluster life.example.com --yes --prune",
        });
        let login = json!({"type": "external_account", "audience": "sandbox",
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "token_url": format!("{}/sandbox/token", self.world.sandbox.url()),
            "credential_source": {"file": self.world.write("identity", "tester")}});
        command
            .env_remove("GOOGLE_OAUTH_ACCESS_TOKEN")
            .env("GOOGLE_CREDENTIALS", login.to_string());
        command
    }

    pub fn start(&self, job: Job) -> Child {
        let log = std::fs::File::create(self.world.path("output")).unwrap();
        let mut command = self.command(job);
        command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap()
    }

    pub fn output(&self) -> String {
        std::fs::read_to_string(self.world.path("output")).unwrap_or_default()
    }

    /// Runs a job, and kills it once the cloud has taken `faults.freeze_after_writes` writes.
    /// Says whether the job ended first, in which case it must have succeeded.
    #[track_caller]
    pub fn attempt(&self, job: Job, faults: Faults) -> bool {
        let sandbox = &self.world.sandbox;
        let what = format!("{} {job:?} under {faults:?}", self.cloud.name);
        sandbox.set_faults(faults);
        let (mut child, started) = (self.start(job), Instant::now());
        // Seldom once it has taken a while, because a long run waits for a hundred jobs at once.
        let pause = || (started.elapsed() / 10).min(Duration::from_millis(250));
        let frozen = || async { tokio::time::timeout(pause(), sandbox.frozen()).await };
        let mut status = None;
        while status.is_none() && started.elapsed() < PATIENCE && World::block_on(frozen()).is_err()
        {
            status = child.try_wait().unwrap();
        }
        child.kill().unwrap();
        child.wait().unwrap();
        sandbox.set_faults(Faults::default());
        assert!(started.elapsed() < PATIENCE, "{what} hangs:\n{}", self.output());
        assert!(status.is_none_or(|status| status.success()), "{what} failed:\n{}", self.output());
        status.is_some()
    }

    /// Makes operations slow enough to be still under way when a killed job is run again.
    pub fn slow_down(&self) {
        self.world.sandbox.set_timing(Timing { scale: 0.01, round_trip: Duration::ZERO });
    }

    pub fn census(&self) -> Census {
        let mut census = Census::new();
        count(&self.world.dump(), String::new(), &mut census);
        census
    }

    /// The cloud must be as an undisturbed job leaves it, with nothing left to do.
    #[track_caller]
    pub fn verify(&self, job: Job) {
        let (wanted, started) = (&self.cloud.undisturbed(job).1, Instant::now());
        while self.census() != *wanted && started.elapsed() < SETTLING {
            sleep(Duration::from_millis(50));
        }
        let census = self.census();
        let differing =
            census.keys().chain(wanted.keys()).filter(|it| census.get(*it) != wanted.get(*it));
        let differing: Vec<_> = differing
            .map(|it| format!("{it}: {:?}, not {:?}", census.get(it), wanted.get(it)))
            .take(12)
            .collect();
        assert!(
            differing.is_empty(),
            "{} after {job:?}: {differing:#?}\n{}",
            self.cloud.name,
            self.output()
        );

        if job == Job::Delete {
            assert!(self.world.dump() == self.neighbour, "the neighbour was changed");
            self.world.run("get cluster life.example.com").fails("no cluster");
            return;
        }
        let left = self.world.run("update cluster life.example.com -o json").ok().actions();
        assert!(left.is_empty(), "{left:?} after {job:?}:\n{}", self.output());
        let stale = self.world.run("rolling-update cluster life.example.com --detailed-exitcode");
        stale.exits(if job == Job::Change { 2 } else { 0 });
    }
}

fn count(value: &Value, path: String, census: &mut Census) {
    match value {
        Value::Object(fields) => {
            for (key, field) in fields {
                let key = key.rsplit('/').nth(1).unwrap_or(key);
                count(field, format!("{path}.{key}"), census);
            }
        }
        Value::Array(items) => items.iter().for_each(|item| count(item, path.clone(), census)),
        Value::String(word) if word.len() < 20 && word.chars().all(char::is_alphabetic) => {
            *census.entry(format!("{path}={word}")).or_default() += 1;
        }
        _ => *census.entry(path).or_default() += 1,
    }
}

/// One test for each cloud, from a function that takes the cloud.
macro_rules! on_each_cloud {
    ($(#[$attribute:meta])* $test:ident) => {
        mod $test {
            use super::super::life::{AZURE, GCE, LINODE};

            #[test]
            $(#[$attribute])*
            fn gce() {
                super::$test(&GCE);
            }

            #[test]
            $(#[$attribute])*
            fn linode() {
                super::$test(&LINODE);
            }

            #[test]
            $(#[$attribute])*
            fn azure() {
                super::$test(&AZURE);
            }
        }
    };
}
pub(super) use on_each_cloud;
