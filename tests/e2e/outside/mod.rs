//! Checks against programs and specs that others wrote. `tests/tools/install` installs them.
mod azure_sdk;
mod gcloud;

mod bootstrap;
mod editor_schema;
mod kubernetes;
mod linode;
mod operator;

mod rolling;
mod stores;
mod terraform;
