//! A cluster's certificate authorities and keys.
//!
//! Types that hold private keys do not implement `Debug`, so they cannot reach a log.

mod authority;
mod join;
mod keyring;
mod rotating;
mod ssh;

pub use authority::{Authority, Credential};
pub use join::{JoinKey, JoinToken};
pub use keyring::{Keyring, SigningKey};
pub use rotating::Rotating;
pub use ssh::SshKey;

fn random<const N: usize>() -> anyhow::Result<[u8; N]> {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes)?;
    Ok(bytes)
}
