//! Task graph, diff, plan and executor.
