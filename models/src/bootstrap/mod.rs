//! What machines run when they start.

mod site;

use anyhow::Result;
use cloudup_api::Group;
use cloudup_engine::Text;

pub use site::*;

use crate::Context;

pub fn user_data(_context: &Context<'_>, group: &Group, _site: &Site) -> Result<Text> {
    let first_part = group.spec.additional_user_data.first().map(|part| &part.content);
    Ok(group.spec.user_data.as_ref().or(first_part).cloned().unwrap_or_default().into())
}
