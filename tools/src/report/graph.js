// Draws a graph's blocks in rows. Blocks come in reverse postorder, so one pass puts each below its predecessors.

const LETTER = 7.25, LINE = 18, PADDING = 6, GAP = 32, LONGEST_LINE = 72;

function layOut(blocks) {
  const boxes = blocks.map(block => ({
    ...block,
    row: 0,
    width: LETTER * block.lines.reduce((most, line) => Math.max(most, Math.min(line.length, LONGEST_LINE)), 0) + 2 * PADDING,
    height: LINE * block.lines.length + PADDING,
  }));
  const rows = [];
  boxes.forEach((box, index) => {
    (rows[box.row] ??= []).push(box);
    for (const to of box.to) if (to > index) boxes[to].row = Math.max(boxes[to].row, box.row + 1);
  });
  let [width, height] = [0, GAP / 2];
  for (const row of rows) {
    let [x, tallest] = [GAP * 1.5, 0];
    for (const box of row) {
      Object.assign(box, { x, y: height });
      x += box.width + GAP;
      tallest = Math.max(tallest, box.height);
    }
    row.forEach(box => (box.floor = height + tallest));
    [width, height] = [Math.max(width, x), height + tallest + GAP];
  }
  return { boxes, width, height };
}

// An edge leaves its row straight down. One that skips rows, or goes back, then runs along the left margin.
function drawEdge(from, to) {
  const [x, y, end] = [from.x + 30, from.floor + GAP / 3, `H${to.x + 18} V${to.y}`];
  const start = `M${x} ${from.y + from.height} V${y}`;
  const margin = to.row <= from.row ? 6 + 5 * (to.depth % 3) : 24 + 4 * (to.row % 5);
  const path = to.row === from.row + 1
    ? `${start} L${to.x + 30} ${to.y - 8} V${to.y}`
    : `${start} H${margin} V${to.y - 11} ${end}`;
  return svg("path", { d: path, class: to.row <= from.row ? "back" : "", "marker-end": "url(#arrow)" });
}

function drawBlock(box) {
  const lines = box.lines.map((line, index) => {
    const kind = index === 0 ? "label"
      : /(^|= )(call_|alloc )/.test(line) ? "costly"
      : /^(guard|deoptimize|poll|entry_poll) /.test(line) ? "check" : "";
    const isLong = line.length > LONGEST_LINE;
    return svg("text", { class: kind, x: box.x + PADDING, y: box.y + LINE * (index + 1) - 2 },
      isLong ? [line.slice(0, LONGEST_LINE - 1) + "…", svg("title", {}, line)] : line);
  });
  const { x, y, width, height } = box;
  return svg("g", { class: box.depth ? "loop" : "" }, svg("rect", { x, y, width, height, rx: 3 }), lines);
}

function drawGraph(blocks) {
  const { boxes, width, height } = layOut(blocks);
  const arrow = svg("marker",
    { id: "arrow", markerUnits: "userSpaceOnUse", markerWidth: 8, markerHeight: 8, refX: 7, refY: 4, orient: "auto" },
    svg("path", { d: "M0 1 L7 4 L0 7 Z" }));
  const edges = boxes.map(box => box.to.map(to => drawEdge(box, boxes[to])));
  return svg("svg", { id: "graph", width, height }, arrow, edges, boxes.map(drawBlock));
}
