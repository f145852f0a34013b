//! Emulated time. Emulators give durations as the real cloud would take, and these scale them.

use std::time::{Duration, SystemTime};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timing {
    /// Real seconds for each emulated second.
    pub scale: f64,
    /// Added to every request.
    pub round_trip: Duration,
}

impl Timing {
    /// Operations take milliseconds, but are still unfinished when their request is answered.
    pub const FAST: Self = Self { scale: 0.001, round_trip: Duration::ZERO };

    /// About as slow as a real cloud when `scale` is 1.
    pub fn realistic(scale: f64) -> Self {
        Self { scale, round_trip: seconds(0.05 * scale) }
    }

    pub(crate) fn clock(self) -> Clock {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        Clock { now, scale: self.scale }
    }
}

impl Default for Timing {
    fn default() -> Self {
        Self::FAST
    }
}

/// The moment at which a request is answered.
#[derive(Clone, Copy, Debug, Default)]
pub struct Clock {
    /// Real seconds since the epoch, so a stored deadline still holds in the next run.
    pub now: f64,
    /// Real seconds for each emulated second.
    pub scale: f64,
}

impl Clock {
    /// The value of `now` once this many emulated seconds have passed.
    pub fn after(self, emulated_seconds: f64) -> f64 {
        self.now + emulated_seconds * self.scale
    }

    pub fn timestamp(self) -> jiff::Timestamp {
        jiff::Timestamp::from_millisecond((self.now * 1000.0) as i64).unwrap_or_default()
    }
}

pub(crate) fn seconds(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}
