//! REST clients for GCP, Linode and Azure.
