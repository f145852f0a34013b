//! Checks against programs and specs that others wrote. `tests/tools/install` installs them.
mod gcloud;
mod azure_sdk;

mod bootstrap;
mod editor_schema;
mod kubernetes;
mod linode;
mod operator;

mod rolling;
mod stores;
mod terraform;
