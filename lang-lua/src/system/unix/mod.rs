//! Linux, macOS and other Unix systems.

pub mod descriptors;
pub mod files;
pub mod process;

use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

pub fn os_string(bytes: &[u8]) -> Cow<'_, OsStr> {
    OsStr::from_bytes(bytes).into()
}

pub fn start_clock() {}

/// What C's `clock` says: the seconds of processor time that the process has used.
pub fn processor_time() -> f64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
    (time.tv_sec * 1_000_000 + time.tv_nsec / 1000) as f64 / 1e6
}

/// Errors, as C's `errno` and `strerror` give them.
pub mod errors {
    use std::io::Error;

    pub const BAD_FILE: i32 = 9;
    pub const NO_MEMORY: i32 = 12;
    pub const TOO_MANY_FILES: i32 = 24;

    pub fn from_number(number: i32) -> Error {
        Error::from_raw_os_error(number)
    }

    pub fn number(error: &Error) -> i32 {
        error.raw_os_error().unwrap_or(0)
    }

    pub fn describe(error: &Error) -> String {
        let mut text = error.to_string();
        text.truncate(text.find(" (os error").unwrap_or(text.len()));
        text
    }
}

/// Where modules are.
pub mod modules {
    use std::path::Path;

    /// Where Debian, Homebrew and LuaRocks install them for Lua 5.4.
    const PATH: &str = "/usr/local/share/lua/5.4/?.lua;/usr/local/share/lua/5.4/?/init.lua;\
        /usr/local/lib/lua/5.4/?.lua;/usr/local/lib/lua/5.4/?/init.lua;\
        /usr/share/lua/5.4/?.lua;/usr/share/lua/5.4/?/init.lua;./?.lua;./?/init.lua";

    /// `package.path` and `package.cpath`. An installation's own modules come first.
    pub fn default_paths(prefix: Option<&Path>) -> [Vec<u8>; 2] {
        let c_path = format!(
            "/usr/local/lib/lua/5.4/?.so;/usr/lib/{}-linux-gnu/lua/5.4/?.so;/usr/lib/lua/5.4/?.so;\
             /usr/local/lib/lua/5.4/loadall.so;./?.so",
            std::env::consts::ARCH
        );
        let homebrew = cfg!(all(target_os = "macos", target_arch = "aarch64")).then_some(Path::new("/opt/homebrew"));
        let with_prefixes = |templates: &[&str], usual: &str| {
            let prefixes = prefix.into_iter().chain(homebrew).map(|prefix| prefix.as_os_str().as_encoded_bytes());
            let own = prefixes.flat_map(|prefix| templates.iter().flat_map(move |it| [prefix, it.as_bytes()]));
            own.chain([usual.as_bytes()]).collect::<Vec<_>>().concat()
        };
        [
            with_prefixes(&["/share/lua/5.4/?.lua;", "/share/lua/5.4/?/init.lua;"], PATH),
            with_prefixes(&["/lib/lua/5.4/?.so;"], &c_path),
        ]
    }

    /// The directory that `!` stands for in a path, if it does.
    pub fn program_directory() -> Option<Vec<u8>> {
        None
    }
}
