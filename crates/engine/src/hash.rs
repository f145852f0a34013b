//! The one hash behind names, marks and plan digests.

use aws_lc_rs::digest::SHA256;

/// SHA-256, in lower-case hex.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(aws_lc_rs::digest::digest(&SHA256, bytes.as_ref()))
}

/// The digest of a value's JSON form with sorted keys.
pub fn digest_of(value: &impl serde::Serialize) -> String {
    let mut tree = serde_json::json!(value);
    tree.sort_all_objects();
    digest(tree.to_string())
}
