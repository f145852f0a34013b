//! How much input is read. Past these, cloudup refuses at once.

/// The bytes of all files together.
pub const INPUT_BYTES: usize = 4 << 20;
/// Levels of lists and maps.
pub const NESTING: usize = 64;
/// The memory that the files may take once their aliases are expanded.
pub const EXPANDED_BYTES: usize = 48 << 20;
pub const SUBNETS: usize = 500;
pub const GROUPS: usize = 5_000;
/// The sum of every group's `minSize`, and any one group's `maxSize`.
pub const MACHINES: u32 = 50_000;
/// Errors reported in one run.
pub const PROBLEMS: usize = 200;
