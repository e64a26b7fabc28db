//! The static library. `capi/install` links the shared one from it.

perigord::export_c_api!();
