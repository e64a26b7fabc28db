//! Perigord.
