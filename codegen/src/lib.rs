//! Perigord's lowering, register allocation and code memory.
