//! What the libraries log, on standard error.

use std::io::{IsTerminal, stderr};

use console::style;
use tracing_subscriber::{EnvFilter, fmt::format::debug_fn};

use super::printable;

/// Times and modules are for services and for `-v`. Otherwise a log line is one more warning.
pub fn start(verbosity: u8, is_service: bool) {
    // Libraries stay at `warn`: their detailed logs can carry headers and bodies.
    let level = ["warn", "info", "debug"].get(usize::from(verbosity)).unwrap_or(&"trace");
    let logs = tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::new(format!("warn,kube_client=off,cloudup={level}")))
        .with_writer(stderr)
        .with_ansi(stderr().is_terminal() && console::colors_enabled_stderr())
        .log_internal_errors(false);
    if is_service || verbosity > 0 {
        return logs.init();
    }
    let as_warning = debug_fn(|line, field, value| {
        let text = printable(format_args!("{value:?}"));
        match field.name() {
            "message" => write!(line, "{} {text}", style("warning:").for_stderr().yellow().bold()),
            name => write!(line, " {name}={text}"),
        }
    });
    logs.without_time().with_level(false).with_target(false).fmt_fields(as_warning).init();
}
