//! Lox, the tutorial language of Perigord.
