//! Rate limits: one fixed window for each operation, which opens with its first request.

use std::collections::HashMap;

use crate::Clock;

#[derive(Default)]
pub struct Limits(HashMap<String, Window>);

struct Window {
    closes: f64,
    used: u64,
}

pub struct Verdict {
    pub allowed: bool,
    pub headers: Vec<(&'static str, String)>,
}

/// Requests allowed, and in how many seconds.
fn allowance(operation: &str, is_list: bool) -> (u64, f64) {
    match operation {
        "POST linode/instances" => (20, 15.0),
        "POST vpcs" => (15, 60.0),
        "PUT vpcs/*" => (20, 60.0),
        "POST volumes" => (100, 60.0),
        _ if is_list => (200, 60.0),
        _ => (1600, 60.0),
    }
}

impl Limits {
    pub fn count(&mut self, operation: &str, is_list: bool, clock: Clock) -> Verdict {
        let now = clock.now;
        let (limit, seconds) = allowance(operation, is_list);
        let window = self.0.entry(operation.to_owned()).or_insert(Window { closes: now, used: 0 });
        if window.closes <= now {
            *window = Window { closes: clock.after(seconds), used: 0 };
        }
        window.used += 1;
        let headers = vec![
            ("x-ratelimit-limit", limit.to_string()),
            ("x-ratelimit-remaining", limit.saturating_sub(window.used).to_string()),
            ("x-ratelimit-reset", window.closes.ceil().to_string()),
            // Linode sends this with successes too.
            ("retry-after", (window.closes - now).ceil().to_string()),
        ];
        Verdict { allowed: window.used <= limit, headers }
    }
}
