//! The C names of the API. A program gets them only by [`export!`], so one that also links another Lua does not clash.

/// Defines every symbol of the API. `$setup` implements [`Setup`](crate::Setup).
#[macro_export]
macro_rules! export {
    ($setup:ty) => {
        $crate::export_function!(lua_newstate = $crate::functions::lua_newstate::<$setup>);
        $crate::export_function!(luaL_newstate = $crate::functions::luaL_newstate::<$setup>);
        $crate::with_names!($crate::export_function);
        // A program that was linked to PUC Lua may have reserved that one's size for a copy.
        ::core::arch::global_asm!($crate::symbol!(
            lua_ident,
            "rodata",
            "a",
            "object",
            ".asciz \"$LuaVersion: Lua 5.4 on Perigord $\"\n.space 94"
        ));
    };
}

#[macro_export]
macro_rules! export_function {
    ($name:ident = $function:path) => {
        ::core::arch::global_asm!(
            $crate::symbol!($name, "text", "ax", "function", concat!($crate::tail_call_instruction!(), " {}")),
            sym $function,
        );
    };
    ($($name:ident)*) => {
        $($crate::export_function!($name = $crate::functions::$name);)*
    };
}

/// The assembly that defines a global symbol.
#[cfg(target_os = "linux")]
#[macro_export]
macro_rules! symbol {
    ($name:ident, $section:literal, $flags:literal, $kind:literal, $body:expr) => {
        concat!(
            concat!(".pushsection .", $section, ".", stringify!($name), ", \"", $flags, "\"\n.p2align 3\n"),
            concat!(".globl ", stringify!($name), "\n.type ", stringify!($name), ", %", $kind, "\n"),
            concat!(stringify!($name), ": ", $body, "\n"),
            concat!(".size ", stringify!($name), ", . - ", stringify!($name), "\n.popsection"),
        )
    };
}

#[cfg(target_os = "macos")]
#[macro_export]
macro_rules! symbol {
    ($name:ident, $section:literal, $flags:literal, $kind:literal, $body:expr) => {
        concat!(".text\n.p2align 3\n.globl _", stringify!($name), "\n_", stringify!($name), ": ", $body, "\n.p2align 3")
    };
}

/// The directive has the linker export it from the program.
#[cfg(windows)]
#[macro_export]
macro_rules! symbol {
    ($name:ident, $section:literal, $flags:literal, $kind:literal, $body:expr) => {
        concat!(
            concat!(".section .drectve, \"yn\"\n.ascii \" -export:", stringify!($name), "\"\n"),
            concat!(".text\n.p2align 3\n.globl ", stringify!($name), "\n", stringify!($name), ": ", $body),
        )
    };
}
