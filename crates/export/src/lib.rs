//! Plans as pictures and as Terraform.

mod picture;

pub use picture::Picture;
pub mod terraform;
