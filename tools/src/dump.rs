//! Each compilation as files that other programs open: `NNNN.STAGE.dot` for Graphviz, and `NNNN.asm`.

use std::cell::Cell;
use std::fmt::Write;
use std::path::PathBuf;

use perigord_graph::Graph;
use perigord_runtime::Thread;
use perigord_runtime::observe::{Event, Installed, Observer};

use crate::{blocks, disassembly, on_one_line, save};

pub struct Dump {
    directory: PathBuf,
    /// One complaint is enough.
    has_failed: Cell<bool>,
}

impl Dump {
    pub fn new(directory: PathBuf) -> Dump {
        Dump { directory, has_failed: Cell::new(false) }
    }
}

impl Observer for Dump {
    fn observe(&self, _: &Thread, event: &Event<'_>) {
        let Event::Installed(compilation, code) = event else { return };
        let write = |extension: &str, content: String| {
            let path = self.directory.join(format!("{:04}.{extension}", compilation.id));
            self.has_failed.set(self.has_failed.get() || !save(&path, &content));
        };
        for (stage, graph) in &code.graphs {
            write(&format!("{stage}.dot"), graphviz(&format!("{}, {stage}", compilation.name), graph));
        }
        write("asm", listing(&compilation.name, code));
    }

    fn wants_graphs(&self) -> bool {
        true
    }
}

fn graphviz(title: &str, graph: &Graph) -> String {
    let escaped = |text: &str| on_one_line(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    let mut dot = format!("digraph {{\n  label=\"{}\" labelloc=t\n", escaped(title));
    dot += "  node [shape=box fontname=monospace fontsize=10 style=filled]\n";
    for (index, block) in blocks::of(graph).iter().enumerate() {
        let lines = block.lines.iter().filter(|line| !blocks::is_state(line));
        let label: String = lines.map(|line| escaped(line) + "\\l").collect();
        let colour = ["white", "lemonchiffon", "moccasin"][block.loop_depth.min(2) as usize];
        let _ = writeln!(dot, "  b{index} [label=\"{label}\" fillcolor={colour}]");
        for &successor in &block.successors {
            let style = if successor <= index { " [style=dashed constraint=false]" } else { "" };
            let _ = writeln!(dot, "  b{index} -> b{successor}{style}");
        }
    }
    dot + "}\n"
}

fn listing(title: &str, code: &Installed<'_>) -> String {
    let (mut text, mut last) = (format!("; {}\n", on_one_line(title)), None);
    for instruction in disassembly::of(code.bytes, &code.sites) {
        let position = instruction.site.map(|site| &site.position);
        if let Some(position) = position.filter(|_| std::mem::replace(&mut last, position) != position) {
            let _ = writeln!(text, "; {}", on_one_line(&position.to_string()));
        }
        let guess = instruction.guess().map(|guess| format!("  ; leaves if {guess:#}"));
        let _ = writeln!(text, "{:6x}  {}{}", instruction.offset, instruction.text, guess.unwrap_or_default());
    }
    text
}
