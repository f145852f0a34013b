//! Hands each request to its cloud, and stages the delays and faults around the answer.

mod wire;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::Result;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch, time::sleep};
use tokio_util::sync::CancellationToken;

use crate::{
    Clock, Fault, Faults, Logged, Options, Reply, Request, Timing,
    clock::seconds,
    emulator::Hosted,
    faults::{Dice, ISSUED},
    lock,
    log::Log,
    storage::Storage,
};

const HANG_SECONDS: f64 = 600.0;
const ERROR_PAGE: &str = "<html><title>502 Bad Gateway</title><h1>Bad Gateway</h1></html>";

struct Cloud {
    emulator: Box<dyn Hosted>,
    unsaved: bool,
}

enum Outcome {
    Answer(Reply),
    /// Close the connection after this many emulated seconds.
    Close(f64),
    Freeze,
}

pub(crate) struct Server {
    pub url: String,
    pub log: Log,
    clouds: Vec<Mutex<Cloud>>,
    pub timing: Mutex<Timing>,
    dice: Mutex<Dice>,
    frozen: watch::Sender<bool>,
    /// Taken when the sandbox stops, which frees its directory for the next one.
    storage: Mutex<Option<Storage>>,
    stop: CancellationToken,
}

impl Server {
    pub fn new(url: String, mut emulators: Vec<Box<dyn Hosted>>, options: Options) -> Result<Self> {
        let storage = options.directory.map(Storage::open).transpose()?;
        if let Some(storage) = &storage {
            emulators.iter_mut().try_for_each(|emulator| storage.load(emulator.as_mut()))?;
        }
        let clouds = emulators.into_iter().map(|emulator| Cloud { emulator, unsaved: false });
        Ok(Self {
            url,
            log: Log::new(options.request_log.as_deref())?,
            clouds: clouds.map(Mutex::new).collect(),
            timing: Mutex::new(options.timing),
            dice: Mutex::new(Dice::new(options.faults)),
            frozen: watch::Sender::new(false),
            storage: Mutex::new(storage),
            stop: CancellationToken::new(),
        })
    }

    pub async fn run(self: Arc<Self>, listener: TcpListener) {
        let app = axum::Router::new().fallback(wire::handle).with_state(Arc::clone(&self));
        let stopped = self.stop.clone().cancelled_owned();
        let keep_saving = async {
            loop {
                sleep(Duration::from_secs(1)).await;
                self.flush_or_warn();
            }
        };
        tokio::select! {
            _ = axum::serve(listener, app).with_graceful_shutdown(stopped) => {}
            () = keep_saving => {}
        }
    }

    pub fn close(&self) {
        self.stop.cancel();
        self.flush_or_warn();
        lock(&self.storage).take();
    }

    fn flush_or_warn(&self) {
        if let Err(error) = self.flush() {
            tracing::warn!("{error:#}");
        }
    }

    pub fn flush(&self) -> Result<()> {
        let Some(storage) = &*lock(&self.storage) else { return Ok(()) };
        for mut cloud in self.clouds.iter().map(lock).filter(|cloud| cloud.unsaved) {
            storage.save(cloud.emulator.as_ref())?;
            cloud.unsaved = false;
        }
        Ok(())
    }

    pub fn variables(&self) -> Vec<(&'static str, String)> {
        self.clouds.iter().flat_map(|cloud| lock(cloud).emulator.variables(&self.url)).collect()
    }

    pub fn dump(&self) -> Value {
        let dump = |cloud| {
            let Cloud { emulator, .. } = &mut *lock(cloud);
            (emulator.name(), emulator.dump(self.timing().clock()))
        };
        self.clouds.iter().map(dump).collect()
    }

    pub fn set_faults(&self, faults: Faults) {
        *lock(&self.dice) = Dice::new(faults);
        self.frozen.send_replace(false);
    }

    pub async fn frozen(&self) {
        // The sender lives as long as `self`, so waiting cannot fail.
        self.frozen.subscribe().wait_for(|frozen| *frozen).await.ok();
    }

    fn timing(&self) -> Timing {
        *lock(&self.timing)
    }

    fn cloud_for(&self, request: &Request) -> Option<&Mutex<Cloud>> {
        self.clouds.iter().find(|cloud| lock(cloud).emulator.serves(request))
    }

    pub fn call(&self, request: &Request) -> Reply {
        let Some(cloud) = self.cloud_for(request) else { return self.control(request) };
        let Cloud { emulator, unsaved } = &mut *lock(cloud);
        *unsaved |= emulator.is_write(request);
        emulator.answer(request, self.timing().clock())
    }

    /// `None` closes the connection.
    async fn respond(&self, request: &Request) -> Option<Reply> {
        let Some(cloud) =
            self.cloud_for(request).filter(|_| !request.path.starts_with("/sandbox/"))
        else {
            return Some(self.call(request));
        };
        pause(self.timing().round_trip / 2).await;
        let mut reply = match self.decide(cloud, request) {
            Outcome::Answer(reply) => reply,
            Outcome::Close(after) => {
                pause(seconds(after * self.timing().scale)).await;
                return None;
            }
            Outcome::Freeze => {
                self.frozen.subscribe().wait_for(|frozen| !frozen).await.ok();
                return None;
            }
        };
        if let Some(at) = reply.ask_again_at {
            pause(seconds(at - self.timing().clock().now)).await;
            let repeat = Request { is_repeat: true, ..request.clone() };
            reply = lock(cloud).emulator.answer(&repeat, self.timing().clock());
        }
        pause(self.timing().round_trip / 2 + seconds(reply.delay * self.timing().scale)).await;
        Some(reply)
    }

    fn decide(&self, cloud: &Mutex<Cloud>, request: &Request) -> Outcome {
        let Cloud { emulator, unsaved } = &mut *lock(cloud);
        let mut dice = lock(&self.dice);
        let mut entry = Logged::unanswered(emulator.name(), request, emulator.is_write(request));
        let clock = self.timing().clock();
        entry.at = clock.now;
        let mut outcome = Outcome::Freeze;
        if !dice.is_frozen() {
            let struck = dice.roll(request).into_iter().find_map(|fault| {
                Some((Some(fault), strike(emulator.as_mut(), fault, request, clock)?))
            });
            (entry.fault, outcome) =
                struck.unwrap_or_else(|| (None, Outcome::Answer(emulator.answer(request, clock))));
            if entry.write {
                *unsaved = true;
                dice.count_write();
            }
        }
        if dice.is_frozen() {
            outcome = Outcome::Freeze;
        }
        if let Outcome::Answer(reply) = &outcome {
            entry.status = reply.status;
        }
        self.log.record(entry);
        self.frozen.send_replace(dice.is_frozen());
        outcome
    }

    fn control(&self, request: &Request) -> Reply {
        match (request.method.as_str(), request.path.as_str()) {
            ("GET", "/sandbox/dump") => Reply::new(200, self.dump()),
            ("GET", "/sandbox/requests") => Reply::new(200, json!(self.log.entries())),
            ("DELETE", "/sandbox/requests") => {
                self.log.clear();
                Reply::new(204, Value::Null)
            }
            ("POST", "/sandbox/token") => {
                let token = format!("{ISSUED}{}", uuid::Uuid::new_v4());
                let body = json!({"access_token": token, "token_type": "Bearer", "expires_in": 3600,
                    "issued_token_type": "urn:ietf:params:oauth:token-type:access_token"});
                Reply::new(200, body)
            }
            ("PUT", "/sandbox/faults") => match serde_json::from_value(request.body.clone()) {
                Ok(faults) => {
                    self.set_faults(faults);
                    Reply::new(204, Value::Null)
                }
                Err(error) => Reply::new(400, json!({"error": error.to_string()})),
            },
            (method, path) => {
                let error = format!("the sandbox does not serve {method} {path}");
                Reply::new(404, json!({"error": error}))
            }
        }
    }
}

/// Tokio rounds even an empty sleep up to a millisecond.
async fn pause(duration: Duration) {
    if !duration.is_zero() {
        sleep(duration).await;
    }
}

fn strike(
    cloud: &mut dyn Hosted,
    fault: Fault,
    request: &Request,
    clock: Clock,
) -> Option<Outcome> {
    let reply = match fault {
        Fault::DroppedConnection => return Some(Outcome::Close(0.0)),
        Fault::Hang => return Some(Outcome::Close(HANG_SECONDS)),
        Fault::LostReply => return Some(Outcome::Close(cloud.answer(request, clock).delay)),
        Fault::Throttle => cloud.refusal(429, clock),
        Fault::ExpiredToken => cloud.refusal(401, clock),
        Fault::ServerError => cloud.refusal(fastrand::choice([500, 502, 503])?, clock),
        Fault::Html => Reply::new(502, json!(ERROR_PAGE)).with_header("content-type", "text/html"),
        _ => cloud.suffer(fault, request, clock)?,
    };
    Some(Outcome::Answer(reply))
}
