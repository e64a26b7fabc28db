//! A plugin host with hot reload, async methods and definitions for an editor.
//!
//!     cargo run --example plugins -- examples/plugins    # each line that you type is an event
//!     cargo run --example plugins -- --definitions > host.d.lua

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::time::Duration;

use perigord::{AnyUserData, Definitions, Engine, Function, Result, Table, UserData};

/// A plugin's own counters. They outlast a reload.
#[derive(Default, UserData)]
struct Store {
    /// How often the plugin has been loaded.
    #[userdata(get)]
    version: u32,
    #[userdata(skip)]
    counters: HashMap<String, i64>,
}

#[perigord::methods]
impl Store {
    /// The counter of this name, if it has been saved.
    async fn fetch(&self, name: &str) -> Option<i64> {
        // A real store would wait for its database here.
        tokio::time::sleep(Duration::from_millis(1)).await;
        self.counters.get(name).copied()
    }

    /// Sets a counter.
    async fn save(&mut self, name: String, count: i64) {
        tokio::time::sleep(Duration::from_millis(1)).await;
        self.counters.insert(name, count);
    }
}

pub fn definitions() -> String {
    let mut definitions = Definitions::new();
    definitions.class::<Store>().global::<Table>("settings", "The same for every plugin, and read-only.");
    definitions.to_string()
}

struct Plugin {
    source: Vec<u8>,
    handler: Option<Function>,
    store: AnyUserData,
}

pub struct Host {
    engine: Engine,
    plugins: BTreeMap<PathBuf, Plugin>,
}

impl Host {
    pub fn new() -> Result<Host> {
        let engine = Engine::builder().sandboxed().time_limit(Duration::from_secs(1)).build()?;
        let settings = engine.create_table_from([("greeting", "Hello")])?;
        settings.freeze()?;
        engine.globals().set("settings", settings)?;
        Ok(Host { engine, plugins: BTreeMap::new() })
    }

    /// Loads the plugins that are new or have changed, and gives the errors. One that fails keeps its earlier code.
    pub fn reload(&mut self, folder: &Path) -> Result<Vec<String>> {
        self.plugins.retain(|path, _| path.exists());
        let mut errors = Vec::new();
        for entry in std::fs::read_dir(folder)? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "lua") {
                errors.extend(self.load(path).err().map(|error| error.to_string()));
            }
        }
        Ok(errors)
    }

    fn load(&mut self, path: PathBuf) -> Result<()> {
        let (source, name) = (std::fs::read(&path)?, path.file_name().unwrap_or_default().display().to_string());
        if self.plugins.get(&path).is_some_and(|plugin| plugin.source == source) {
            return Ok(());
        }
        let new = Plugin { source: Vec::new(), handler: None, store: self.engine.create_userdata(Store::default())? };
        let plugin = self.plugins.entry(path).or_insert(new);
        plugin.source = source;
        let chunk = self.engine.load(&plugin.source).set_name(name).set_environment(self.engine.create_globals()?);
        plugin.handler = Some(chunk.call(())?);
        plugin.store.borrow_mut::<Store>()?.version += 1;
        Ok(())
    }

    /// Each plugin's answer, or its error.
    pub async fn dispatch(&self, event: &str) -> Vec<String> {
        let mut answers = Vec::new();
        for (handler, store) in self.plugins.values().filter_map(|it| Some((it.handler.as_ref()?, &it.store))) {
            answers.push(handler.call_async((store, event)).await.unwrap_or_else(|error| error.to_string()));
        }
        answers
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let argument = std::env::args().nth(1).unwrap_or_else(|| "examples/plugins".to_owned());
    if argument == "--definitions" {
        print!("{}", definitions());
        return Ok(());
    }
    let mut host = Host::new()?;
    for line in std::io::stdin().lines() {
        host.reload(Path::new(&argument))?.iter().for_each(|error| eprintln!("{error}"));
        host.dispatch(&line?).await.iter().for_each(|answer| println!("{answer}"));
    }
    Ok(())
}
