//! The jobs that the command line and the operator share.
