//! A graph as boxes of text and arrows, which is how both Graphviz and the report draw it.

use perigord_graph::{Cfg, Graph};

pub struct Block {
    /// The block in the graph's text form, with its label first.
    pub lines: Vec<String>,
    /// Indices of blocks. One that is not greater than this block's own is a loop's back edge.
    pub successors: Vec<usize>,
    pub loop_depth: u32,
}

/// The reachable blocks, in reverse postorder, which is also how the text form numbers them.
pub fn of(graph: &Graph) -> Vec<Block> {
    let cfg = Cfg::new(graph);
    let mut texts: Vec<Vec<String>> = Vec::new();
    for line in graph.to_string().lines() {
        match (line.strip_prefix("  "), texts.last_mut()) {
            (Some(instruction), Some(block)) => block.push(instruction.to_owned()),
            _ => texts.push(vec![line.to_owned()]),
        }
    }
    let blocks = cfg.order.iter().zip(texts).map(|(&block, lines)| Block {
        lines,
        successors: graph.blocks[block].terminator.successors().into_iter().map(|to| cfg.position(to)).collect(),
        loop_depth: cfg.loop_depth(block),
    });
    blocks.collect()
}

/// Whether a line defines a frame state. Those are long, and say nothing of what the code costs.
pub fn is_state(line: &str) -> bool {
    line.contains(" = state ")
}
