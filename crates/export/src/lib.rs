//! Plans as pictures and as Terraform.
