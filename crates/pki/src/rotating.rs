//! A key that is replaced in stages: trust the new one, sign with it, drop the old one.

use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Rotating<T> {
    /// The one that signs.
    pub primary: T,
    /// Trusted, and about to become the primary.
    pub next: Option<T>,
    /// Trusted, and about to be dropped.
    pub previous: Option<T>,
    /// Counts changes, so that a plan can see one without looking at secret bytes.
    pub revision: u32,
}

impl<T> Rotating<T> {
    pub fn new(primary: T) -> Self {
        Self { primary, next: None, previous: None, revision: 0 }
    }

    /// Everything that is accepted, the primary first.
    pub fn trusted(&self) -> impl Iterator<Item = &T> {
        [&self.primary].into_iter().chain(&self.next).chain(&self.previous)
    }

    /// Starts a rotation, unless one is under way.
    pub fn stage(&mut self, next: T) {
        if self.next.is_none() && self.previous.is_none() {
            self.next = Some(next);
            self.revision += 1;
        }
    }

    pub fn promote(&mut self) {
        if let Some(next) = self.next.take() {
            self.previous = Some(std::mem::replace(&mut self.primary, next));
            self.revision += 1;
        }
    }

    pub fn drop_previous(&mut self) {
        if self.previous.take().is_some() {
            self.revision += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stage_of_a_rotation_can_be_repeated() {
        let trusted = |keys: &Rotating<char>| (keys.trusted().collect::<String>(), keys.revision);
        let mut keys = Rotating::new('a');
        keys.stage('b');
        keys.stage('c');
        assert_eq!(trusted(&keys), ("ab".into(), 1));
        keys.promote();
        keys.promote();
        assert_eq!(trusted(&keys), ("ba".into(), 2));
        keys.drop_previous();
        keys.drop_previous();
        assert_eq!(trusted(&keys), ("b".into(), 3));
    }
}
