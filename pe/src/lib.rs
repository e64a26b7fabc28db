//! Perigord's partial evaluator.
