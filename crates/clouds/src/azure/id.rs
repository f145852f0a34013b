//! Resource ids.

use std::{cmp::Ordering, fmt};

use serde::{Serialize, Serializer};

pub(super) const RESOURCES_VERSION: &str = "2024-11-01";

/// The path of a resource or a collection. Ids that differ only in letter case are equal, since
/// Azure gives them back in any case.
#[derive(Clone, Debug, Default)]
pub struct Id(String);

impl Id {
    pub fn new(path: impl Into<String>) -> Self {
        Self(path.into())
    }

    pub fn subscription(id: &str) -> Self {
        Self(format!("/subscriptions/{id}"))
    }

    #[must_use]
    pub fn join(&self, path: &str) -> Self {
        Self(format!("{}/{path}", self.0))
    }

    #[must_use]
    pub fn child(&self, collection: &str, name: &str) -> Self {
        Self(format!("{}/{collection}/{name}", self.0))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    /// The name that follows `collection` in the path.
    pub fn name_in(&self, collection: &str) -> Option<&str> {
        let pairs = self.pairs().filter(|(key, _)| key.eq_ignore_ascii_case(collection));
        pairs.last().map(|(_, name)| name)
    }

    pub fn subscription_id(&self) -> &str {
        self.name_in("subscriptions").unwrap_or_default()
    }

    pub fn resource_group(&self) -> &str {
        self.name_in("resourceGroups").unwrap_or_default()
    }

    /// The resource provider, such as `Microsoft.Network`.
    pub fn namespace(&self) -> &str {
        self.name_in("providers").unwrap_or("Microsoft.Resources")
    }

    /// Whether this is `other` or lies below it.
    pub fn is_within(&self, other: &Self) -> bool {
        format!("{}/", self.folded()).starts_with(&format!("{}/", other.folded()))
    }

    fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        let parts = || self.0.split('/').skip(1);
        parts().step_by(2).zip(parts().skip(1).step_by(2))
    }

    fn folded(&self) -> String {
        self.0.to_lowercase()
    }

    pub(super) fn api_version(&self) -> &'static str {
        let path = self.folded();
        let below = path.rsplit_once("/providers/").map_or("", |(_, below)| below);
        let mut parts = below.split('/');
        match (parts.next(), parts.next()) {
            // A scale set's interfaces and addresses are served only at this old version.
            _ if matches!(parts.nth(1), Some("networkinterfaces" | "publicipaddresses")) => {
                "2018-10-01"
            }
            (Some("microsoft.compute"), Some("disks")) => "2024-03-02",
            (Some("microsoft.compute"), _) => "2024-11-01",
            (Some("microsoft.network"), _) => "2024-05-01",
            (Some("microsoft.managedidentity"), _) => "2024-11-30",
            (Some("microsoft.authorization"), _) => "2022-04-01",
            _ => RESOURCES_VERSION,
        }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// In lower case, so that a diff compares ids as Azure does.
impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.folded().serialize(serializer)
    }
}

impl PartialEq for Id {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Id {}

impl PartialOrd for Id {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Id {
    fn cmp(&self, other: &Self) -> Ordering {
        self.folded().cmp(&other.folded())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DISK: &str =
        "/subscriptions/s/resourceGroups/providers/providers/Microsoft.Compute/disks/a";

    #[test]
    fn letter_case_makes_no_difference() {
        assert_eq!(Id::new(DISK), Id::new(DISK.to_uppercase()));
        assert_eq!(Id::new(DISK.to_uppercase()).resource_group(), "PROVIDERS");
    }

    #[test]
    fn a_group_called_providers_is_not_taken_for_the_keyword() {
        assert_eq!(Id::new(DISK).namespace(), "Microsoft.Compute");
        assert_eq!(Id::new(DISK).api_version(), "2024-03-02");
    }

    #[test]
    fn a_longer_name_is_not_within_a_shorter_one() {
        let group = Id::subscription("s").child("resourceGroups", "prod");
        assert!(Id::new("/subscriptions/s/resourcegroups/PROD/providers/x").is_within(&group));
        assert!(!Id::new("/subscriptions/s/resourceGroups/prod-2/providers/x").is_within(&group));
    }
}
