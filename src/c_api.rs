//! Joins Lua's C API to the compiler.

pub use perigord_capi as implementation;
use perigord_runtime::options::{ENVIRONMENT_VARIABLE, Options};
use perigord_runtime::tiers::CompilerFactory;

/// Defines the symbols of Lua's C API in this program, for the C modules that it loads. Use it once, among the items of
/// the program's crate. The linker must export them too: see [`Builder::allow_c_modules`](crate::Builder::allow_c_modules).
#[macro_export]
macro_rules! export_c_api {
    () => {
        $crate::c_api::implementation::export!($crate::c_api::FromEnvironment);
    };
}

/// A state that C makes has the compiler, and the options in the environment.
pub struct FromEnvironment;

impl perigord_capi::Setup for FromEnvironment {
    fn choose() -> Result<(Options, Option<CompilerFactory>), String> {
        let mut options = Options::default();
        options.set_from_environment().map_err(|error| format!("in {ENVIRONMENT_VARIABLE}: {error}"))?;
        #[cfg(feature = "command")]
        crate::command::show_traces(&options);
        Ok((options, crate::compiler()))
    }
}
