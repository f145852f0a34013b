//! State store, ledger and lock.
