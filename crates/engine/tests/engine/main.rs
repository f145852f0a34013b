//! The engine against a small, strict, in-memory cloud.
#![cfg(test)]

mod applying;
mod cloud;
mod planning;
mod random;
