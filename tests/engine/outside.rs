//! The guide, followed as a user follows it: in a crate of its own, from the manifest that it prints.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");

fn manifest() -> &'static str {
    include_str!("../../docs/guide.md").split_once("```toml\n").unwrap().1.split_once("```").unwrap().0
}

fn copy(from: &Path, to: &Path) {
    if !from.is_dir() {
        fs::copy(from, to).unwrap();
        return;
    }
    fs::create_dir_all(to).unwrap();
    fs::read_dir(from).unwrap().map(Result::unwrap).for_each(|entry| copy(&entry.path(), &to.join(entry.file_name())));
}

/// The crate, beside a link to the checkout. Each run uses the same path, so that Cargo keeps what it has built.
struct Crate(PathBuf);

impl Crate {
    fn new() -> Crate {
        let mut hasher = DefaultHasher::new();
        CHECKOUT.hash(&mut hasher);
        let parent = std::env::temp_dir().join(format!("perigord-guide-{:x}", hasher.finish()));
        // A run that was killed leaves it behind.
        let _ = fs::remove_dir_all(&parent);
        fs::create_dir(&parent).unwrap();
        std::os::unix::fs::symlink(CHECKOUT, parent.join("perigord")).unwrap();
        let root = parent.join("pebble");
        copy(&Path::new(CHECKOUT).join("examples/pebble"), &root.join("src"));
        copy(&Path::new(CHECKOUT).join("Cargo.lock"), &root.join("Cargo.lock"));
        Crate(root)
    }

    fn target() -> PathBuf {
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("guide")
    }

    fn build(&self, manifest: &str) {
        fs::write(self.0.join("Cargo.toml"), manifest).unwrap();
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--offline"]).current_dir(&self.0).env("CARGO_TARGET_DIR", Crate::target());
        // Only the time of the build depends on these.
        let built =
            cargo.env("CARGO_PROFILE_DEV_OPT_LEVEL", "0").env("CARGO_PROFILE_DEV_DEBUG", "false").output().unwrap();
        let messages = String::from_utf8_lossy(&built.stderr);
        assert!(built.status.success() && !messages.contains("warning:"), "{messages}");
    }

    /// The status, the output and the errors.
    fn run(&self, line: &str) -> (i32, String, String) {
        let mut arguments = line.split(' ');
        let mut command = Command::new(Crate::target().join("debug").join(arguments.next().unwrap()));
        let output = command.args(arguments).current_dir(&self.0).env_remove("PERIGORD_OPTIONS").output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
    }
}

impl Drop for Crate {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(self.0.parent().unwrap());
    }
}

#[test]
#[ignore = "it builds Perigord again; .ci/run runs it"]
fn the_printed_manifest_gives_a_compiler_limits_and_embedding() {
    let pebble = Crate::new();
    fs::write(pebble.0.join("count"), "let i = 0 while i < arg1 { set i = i + 1 } print(i)").unwrap();
    fs::write(pebble.0.join("spin"), "while 0 < 1 { }").unwrap();
    let traced = "pebble --engine.TraceCompilation --engine.BackgroundCompilation=false count 1000000";
    let stopped = |limit| (1, String::new(), format!("pebble: {limit} limit exceeded\n"));

    pebble.build(manifest());
    let (status, output, trace) = pebble.run(traced);
    assert!(status == 0 && output == "1000000\n" && trace.contains("compiled"), "{output}{trace}");
    assert_eq!(pebble.run("pebble --engine.BackgroundCompilation=false --step-limit=1000000 spin"), stopped("step"));
    assert_eq!(pebble.run("pebble --sandbox --time-limit=100ms spin"), stopped("time"));
    assert!(!pebble.run("pebble --version").1.contains("without the compiler"));
    let (status, output, errors) = pebble.run("pebble-host");
    assert!(status == 0 && output.starts_with("distance: 5\n") && output.contains("step limit"), "{output}{errors}");

    pebble.build(&manifest().replace(r#""compiler", "#, ""));
    for line in ["pebble --version", "pebble --help"] {
        assert!(pebble.run(line).1.contains("built without the compiler"), "{line}");
    }
    let (status, output, warnings) = pebble.run(traced);
    assert_eq!((status, &*output, warnings.matches("has no effect").count()), (0, "1000000\n", 2), "{warnings}");
    assert_eq!(pebble.run("pebble --engine.Compilation=false count 2"), (0, "2\n".into(), String::new()));
    assert_eq!(pebble.run("pebble --dump=graphs count 2").0, 2);
    assert_eq!(pebble.run("pebble --step-limit=1000 spin"), stopped("step"));
}
