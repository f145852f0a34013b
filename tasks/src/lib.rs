//! Resource kinds of each cloud.
