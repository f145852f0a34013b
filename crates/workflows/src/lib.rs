//! The jobs that the command line and the operator share. Nothing here prints, or reads the
//! process's arguments or variables.

pub mod access;
pub mod backup;
pub mod check;
pub mod delete;
pub mod history;
pub mod instances;
pub mod inventory;
pub mod keypairs;
pub mod listing;
pub mod manifests;
pub mod reconcile;
pub mod removal;
pub mod roll;
mod roster;
pub mod rotate;
pub mod running;
pub mod saved_plan;
mod session;
mod store_access;
pub mod stored;
mod survey;
pub mod terraform;
pub mod update;
pub mod upgrade;
pub mod validate;

pub use session::{Observer, Session};
pub use store_access::open_store;
pub use survey::Survey;
