//! The jobs that the command line and the operator share. Nothing here prints, or reads the
//! process's arguments or variables.

pub mod check;
pub mod delete;
pub mod manifests;
mod session;
mod survey;
pub mod update;

pub use session::{Observer, Session, open_store};
pub use survey::Survey;
