//! Perigord's inliner and optimizer.
