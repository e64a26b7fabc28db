//! Perigord's x86-64 back end.
