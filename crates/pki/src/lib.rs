//! Certificate authorities and keys.
