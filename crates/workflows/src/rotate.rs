//! `rotate credentials`: one stage at a time, so that people can fetch a new kubeconfig in between.
//!
//! The keyring says which stage has begun, and the ledger whether it has ended. A stage ends when
//! every machine has been made since it began.

use std::{collections::BTreeSet, fmt, str::FromStr};

use anyhow::{Result, bail, ensure};
use cloudup_api::Role;
use cloudup_models::{
    Ledger,
    pools::{Machine, MachineState, guards},
};
use cloudup_pki::{Authority, JoinKey, Keyring, Rotating, SigningKey};
use cloudup_state::{State, Writer};
use itertools::Itertools;
use jiff::Timestamp;

use crate::{
    Session, access,
    reconcile::{self, Narrator},
    roll,
    update::{self, Intent, Planned},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Credential {
    Authorities,
    ServiceAccount,
    JoinToken,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    TrustNew = 1,
    UseNew,
    DropOld,
}

/// What the next run does.
pub struct Rotation {
    pub credentials: BTreeSet<Credential>,
    pub stage: Stage,
    /// The stage's keys are in place already, and only machines are left.
    pub has_begun: bool,
    /// How many machines the stage replaces.
    pub machines: usize,
    update: update::Request,
}

impl Credential {
    pub const ALL: [Self; 3] = [Self::Authorities, Self::ServiceAccount, Self::JoinToken];

    /// The stage that has begun, until the old key is dropped.
    fn stage(self, keyring: &Keyring) -> Option<Stage> {
        fn of<T>(keys: &Rotating<T>) -> Option<Stage> {
            keys.next
                .as_ref()
                .map(|_| Stage::TrustNew)
                .or(keys.previous.as_ref().map(|_| Stage::UseNew))
        }
        match self {
            Self::Authorities => of(&keyring.kubernetes),
            Self::ServiceAccount => of(&keyring.service_account),
            Self::JoinToken => of(&keyring.join),
        }
    }

    fn begin(self, stage: Stage, keyring: &mut Keyring) -> Result<()> {
        fn step<T>(
            keys: &mut Rotating<T>,
            stage: Stage,
            new: impl Fn() -> Result<T>,
        ) -> Result<()> {
            match stage {
                Stage::TrustNew => keys.stage(new()?),
                Stage::UseNew => keys.promote(),
                Stage::DropOld => keys.drop_previous(),
            }
            Ok(())
        }
        match self {
            Self::ServiceAccount => step(&mut keyring.service_account, stage, SigningKey::generate),
            Self::JoinToken => step(&mut keyring.join, stage, JoinKey::generate),
            Self::Authorities => {
                let Keyring { kubernetes, front_proxy, etcd, .. } = keyring;
                let all = [
                    ("kubernetes", kubernetes),
                    ("front-proxy-ca", front_proxy),
                    ("etcd-ca", etcd),
                ];
                all.into_iter().try_for_each(|(name, keys)| {
                    step(keys, stage, || Authority::generate(name, Timestamp::now()))
                })
            }
        }
    }
}

impl Rotation {
    /// Writes nothing. With nothing in `only`, every credential is rotated.
    pub async fn plan(
        session: &Session,
        cluster: &str,
        state: &State,
        only: &[Credential],
    ) -> Result<Self> {
        let update = update::Request::stored(cluster);
        let planned = Intent::new(session, &update, state)?.plan(session).await?;
        let (keyring, ledger) = (access::keyring(state)?, &planned.intent.ledger);
        let under_way =
            Credential::ALL.into_iter().filter_map(|it| Some((it, it.stage(&keyring)?)));
        let (mut credentials, stages): (BTreeSet<_>, BTreeSet<_>) = under_way.unzip();
        let waiting = behind(&planned).len();
        let has_begun = ledger.rolls.is_rotating || waiting > 0;
        let asked: BTreeSet<_> =
            if only.is_empty() { &Credential::ALL } else { only }.iter().copied().collect();
        if credentials.is_empty() {
            credentials = asked;
        } else {
            ensure!(
                only.is_empty() || asked == credentials,
                "a rotation of {} is under way\nhelp: finish it first, by leaving out --only",
                credentials.iter().format(", ")
            );
        }
        let stage = match (stages.first(), has_begun) {
            (Some(stage), true) => *stage,
            (None, true) | (Some(Stage::UseNew | Stage::DropOld), false) => Stage::DropOld,
            (Some(Stage::TrustNew), false) => Stage::UseNew,
            (None, false) => Stage::TrustNew,
        };
        let rolls = credentials.iter().any(|it| *it != Credential::JoinToken);
        let machines = match has_begun {
            true => waiting,
            false if rolls => holders(&planned).len(),
            false => 0,
        };
        if !has_begun {
            require_ready(&planned, rolls)?;
        }
        Ok(Self { credentials, stage, has_begun, machines, update })
    }

    /// Returns the groups that the stage still waits for, because they postpone their roll.
    pub async fn run<N: Narrator>(
        &self,
        session: &Session,
        writer: &Writer,
        pace: roll::Pace,
        narrator: &mut N,
    ) -> Result<BTreeSet<String>> {
        let state = writer.state().await;
        let is_running = state.ledger::<Ledger>()?.is_some_and(|ledger| ledger.cluster.founded);
        ensure!(
            !(session.cloud_only && is_running),
            "new keys have to reach the control plane, which --cloudonly rules out"
        );
        if !self.has_begun {
            let mut keyring = access::keyring(&state)?;
            self.credentials.iter().try_for_each(|it| it.begin(self.stage, &mut keyring))?;
            writer.edit_ledger(|ledger: &mut Ledger| ledger.rolls.is_rotating = true).await?;
            access::save_keyring(writer, &keyring).await?;
        } else {
            // An earlier run may have ended between storing the keys and telling the ledger.
            access::save_keyring(writer, &access::keyring(&state)?).await?;
        }
        let planned =
            Intent::new(session, &self.update, &writer.state().await)?.plan(session).await?;
        let waiting = if behind(&planned).is_empty() {
            reconcile::apply(session, writer, &self.update, narrator).await?;
            BTreeSet::new()
        } else {
            let roll =
                roll::Request { cluster: self.update.cluster.clone(), pace, ..Default::default() };
            reconcile::reconcile(session, writer, &self.update, &roll, narrator).await?;
            let after =
                Intent::new(session, &self.update, &writer.state().await)?.plan(session).await?;
            behind(&after).into_iter().map(|machine| machine.group).collect()
        };
        writer
            .edit_ledger(|ledger: &mut Ledger| ledger.rolls.is_rotating = !waiting.is_empty())
            .await?;
        Ok(waiting)
    }
}

/// The machines that are given credentials when they are made.
fn holders(planned: &Planned) -> Vec<Machine> {
    let mut machines = planned.survey.machines();
    let rolls = &planned.intent.ledger.rolls;
    machines.retain(|it| {
        it.state != MachineState::Deleting
            && !rolls.built_from(it).is_some_and(|inputs| inputs.has_role(Role::Bastion))
    });
    machines
}

fn behind(planned: &Planned) -> Vec<Machine> {
    let ledger = &planned.intent.ledger;
    let revision = ledger.cluster.revisions.unwrap_or_default().control_plane;
    holders(planned).into_iter().filter(|it| ledger.rolls.predates(it, revision)).collect()
}

fn require_ready(planned: &Planned, rolls: bool) -> Result<()> {
    ensure!(
        planned.plan.steps.is_empty(),
        "the cluster has changes that are not applied, and a rotation would apply them\n\
         help: run `cloudup update cluster` first"
    );
    let groups = planned.intent.config.groups.iter();
    let in_place = groups.filter(|group| rolls && guards::updates_in_place(group));
    let in_place = in_place.map(|group| &group.name).join(", ");
    ensure!(
        in_place.is_empty(),
        "only new machines can take new keys, and these groups are updated in place: {in_place}\n\
         help: set their rollingUpdate.strategy to Replace until the rotation is over"
    );
    Ok(())
}

impl fmt::Display for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Authorities => "ca",
            Self::ServiceAccount => "service-account",
            Self::JoinToken => "join-token",
        })
    }
}

impl FromStr for Credential {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        match Self::ALL.into_iter().find(|it| it.to_string() == text) {
            Some(credential) => Ok(credential),
            None => bail!("use one of {}", Self::ALL.iter().format(", ")),
        }
    }
}
