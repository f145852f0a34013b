//! Manifest types, parsing, defaults and validation.
