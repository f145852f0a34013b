//! Emulated clouds.
