//! Values, heap, nodes and calls for languages that Perigord compiles.
