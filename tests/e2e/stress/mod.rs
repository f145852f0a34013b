//! A cluster's whole life on each cloud, while requests fail and the program is killed.

mod crashes;
mod faults;
mod interruptions;
mod life;
mod seeds;
