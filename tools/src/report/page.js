// The three panes: the functions, the source with its nodes, and one function's history and code.

const run = JSON.parse(byId("data").textContent);
const TIERS = ["interpreted", "tier 1", "tier 2"];
const state = { source: null, view: "optimized" };

const time = ms => (ms >= 1000 ? (ms / 1000).toFixed(2) + " s" : ms.toFixed(1) + " ms");
const percent = (part, whole) => (100 * part / (whole || 1)).toFixed(1) + "%";
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const where = place => `${run.sources[place.source].name}:${place.line}`;
const codeName = code => `#${code.id} ${TIERS[code.tier]}${code.loop === null ? "" : ", loop"}`;
const exits = fn => fn.events.filter(event => event.kind === "deoptimized");
const linesOf = source => (source.lines ??= source.text?.replace(/\r?\n$/, "").split(/\r?\n/) ?? []);

function showSummary() {
  const name = run.sources[0]?.name ?? "Nothing ran";
  document.title = name + " – Perigord report";
  show("summary", html("h1", {}, name), span("", time(run.duration)),
    span("", `${plural(run.compilations, "compilation")} in ${time(run.compileTime)}`),
    span("", plural(run.deoptimizations, "deoptimization")),
    span("", `${plural(run.collections, "collection")} in ${time(run.collectionTime)}`));
  const others = run.others.map(it => ({ own: it.own, row: html("div", { title: `${it.name} (${it.source})` },
    span("", it.name), span("", percent(it.own, run.sampled)), span("faint", it.source), span("", "")) }));
  const functions = run.functions.map(fn => {
    const left = exits(fn).length;
    fn.button = html("button", { onclick: () => showFunction(fn), title: `${fn.start.function} (${where(fn.start)})` },
      span("dot tier" + fn.tier, fn.start.function), span("", percent(fn.own, run.sampled)),
      span("faint", where(fn.start)), span("bad", left ? plural(left, "deopt") : ""));
    return { own: fn.own, row: fn.button };
  });
  show("functions", [...functions, ...others].sort((a, b) => b.own - a.own).map(it => it.row));
}

function showSource(index) {
  if (state.source === index) return;
  state.source = index;
  const source = run.sources[index], lines = linesOf(source);
  const left = new Set(run.functions.flatMap(exits).filter(it => it.place.source === index).map(it => it.place.line));
  const nodeLines = run.functions.filter(fn => fn.start.source === index).flatMap(fn => fn.nodes.map(it => it.line));
  const count = nodeLines.reduce((most, line) => Math.max(most, line), lines.length);
  const note = source.text === null ? "its text is in no file" : "ms in the line, and with its calls";
  const neverRan = new Set(source.neverRan), dead = neverRan.size ? `${plural(neverRan.size, "line")} never ran` : "";
  show("file", span("", source.name), span("faint never", dead), span("faint", note));
  show("source", Array.from({ length: count }, (_, at) => {
    const line = at + 1, [own, total] = source.times[line] ?? [0, 0];
    const marks = (left.has(line) ? " left" : "") + (neverRan.has(line) ? " never" : "");
    return html("div", { id: "line" + line, class: "line" + marks, onclick: () => showLine(line) },
      html("span", { class: "time", style: "--share: " + percent(own, run.sampled) }, own ? own.toFixed(1) : ""),
      span("total", total ? total.toFixed(1) : ""), span("number", String(line)), span("text", lines[at] ?? ""));
  }));
}

function goTo(place, nodeName) {
  showSource(place.source);
  showLine(place.line, nodeName);
  byId("line" + place.line)?.scrollIntoView({ block: "center", inline: "start" });
}

function showLine(line, nodeName) {
  byId("reason")?.remove();
  only("source", "guilty", null);
  only("source", "chosen", byId("line" + line));
  const buttons = run.functions.filter(fn => fn.start.source === state.source).flatMap(fn => {
    const nodes = fn.nodes.filter(node => node.line === line);
    const top = nodes.reduce((least, node) => Math.min(least, node.depth), Infinity);
    return nodes.map(node => {
      const onclick = event => { only("nodes", "chosen", event.currentTarget); showStates(fn, node); };
      const field = "  ".repeat(node.depth - top) + (node.field ? node.field + ": " : "");
      return { node, button: html("button", { class: "node", onclick }, span("faint", field), node.name) };
    });
  });
  show("nodes",
    html("div", {}, html("h3", {}, "Nodes on line " + line), buttons.length ? buttons.map(it => it.button) : "None."),
    html("div", { id: "states" }));
  const first = buttons.find(it => it.node.name === nodeName) ?? buttons.find(it => it.node.states.length) ?? buttons[0];
  first?.button.click();
}

function showStates(fn, node) {
  const rows = node.states.map(([field, text]) => html("tr", {}, html("th", {}, field), html("td", {}, text)));
  show("states", html("h3", {}, "Specializations and profiles"),
    html("p", {}, html("b", {}, node.name), span("faint", " in " + fn.start.function)),
    rows.length ? html("table", {}, rows) : html("p", { class: "faint" }, "It records nothing."));
}

function showFunction(fn) {
  only("functions", "chosen", fn.button);
  goTo(fn.start);
  const counts = `${time(fn.own)} in itself, ${time(fn.total)} with its calls. ` +
    `Calls and loop passes: ${fn.counts[0]} interpreted, ${fn.counts[1]} in tier 1.`;
  show("function", html("h2", {}, fn.start.function, span("faint", " " + where(fn.start))), html("p", {}, counts),
    html("h3", {}, "Timeline"),
    fn.events.length ? timeline(fn) : html("p", { class: "faint" }, "It was never compiled on its own."),
    html("div", { id: "compiled" }));
  if (fn.codes.length) showCode(fn, fn.codes[0]);
}

// A lane for the function and one for each loop. Code lasts until it is discarded, or until other code replaces it.
function timeline(fn) {
  const at = event => percent(event.time, run.duration);
  const lanes = [...new Set([null, ...fn.events.map(event => event.loop)])].map(loop => {
    const events = fn.events.filter(event => event.loop === loop);
    const marks = events.map((event, index) => {
      if (event.kind === "deoptimized") {
        const title = `${where(event.place)}: ${event.text}`;
        return html("button", { class: "mark", style: "left: " + at(event), title, onclick: () => showEvent(fn, event) });
      }
      if (event.kind !== "installed") return null;
      const ends = later => later.kind === "installed" || (later.kind === "discarded" && later.id === event.id);
      const width = percent((events.slice(index + 1).find(ends)?.time ?? run.duration) - event.time, run.duration);
      return html("div", { class: "tier" + event.tier, style: `left: ${at(event)}; width: ${width}`, title: codeName(event) });
    });
    return html("div", { class: "lane" }, span("", loop === null ? "calls" : "loop at " + loop), html("div", { class: "track" }, marks));
  });
  const rows = fn.events.map(event => {
    const isExit = event.kind === "deoptimized";
    event.row = html("button", { class: "event " + event.kind, onclick: () => showEvent(fn, event) },
      span("faint", time(event.time)), span(isExit || event.kind === "refused" ? "bad" : "", event.kind),
      span("", codeName(event)), span("", isExit ? `${where(event.place)}: ${event.text}` : event.text));
    return event.row;
  });
  const legend = TIERS.map((name, tier) => span("dot tier" + tier, name));
  return [lanes, html("div", { class: "legend" }, legend, span("bad", "❙ deoptimized"), span("", "0 to " + time(run.duration))),
    html("div", { id: "events" }, rows, fn.omittedEvents > 0 && html("p", {}, plural(fn.omittedEvents, "later event") + " omitted"))];
}

function showEvent(fn, event) {
  only("events", "chosen", event.row);
  event.row.scrollIntoView({ block: "nearest" });
  goTo(event.place, event.node);
  if (event.kind === "deoptimized") {
    const line = byId("line" + event.place.line);
    only("source", "guilty", line);
    line?.after(html("div", { id: "reason" }, `${fn.start.function} left ${codeName(event)} here: ${event.text}`));
  }
  const code = fn.codes.find(code => code.id === event.id);
  if (code) showCode(fn, code);
}

function showCode(fn, code) {
  const views = ["inlining", ...code.graphs.map(graph => graph.stage), "machine code"];
  const view = views.includes(state.view) ? state.view : views[0];
  const tabs = views.map(name => html("button", {
    class: name === view ? "chosen" : "", "data-view": name, onclick: () => { state.view = name; showCode(fn, code); },
  }, name));
  const choice = html("select", { "aria-label": "Compilation", onchange: () => showCode(fn, fn.codes[choice.selectedIndex]) },
    fn.codes.map(other => html("option", {}, codeName(other))));
  choice.selectedIndex = fn.codes.indexOf(code);
  const graph = code.graphs.find(graph => graph.stage === view);
  const content = graph
    ? [html("p", { class: "faint" }, plural(graph.size, "node") + ". Loops are shaded; calls and allocations are red."),
      html("div", { class: "scrolls" }, drawGraph(graph.blocks))]
    : view === "inlining" ? inlining(code) : machineCode(code);
  show("compiled", html("h3", {}, "Code"), html("div", { class: "tabs" }, choice, tabs), content);
}

function inlining(code) {
  if (!code.calls.length) return html("p", { class: "faint" }, "It calls no guest function.");
  const rows = code.calls.map(([callee, depth, isInlined, frequency, size, reason]) => html("tr", {},
    html("td", { style: `padding-left: ${16 * (depth - 1)}px` }, callee || "(unknown)"),
    html("td", { class: isInlined ? "" : "bad" }, isInlined ? "inlined" : "not inlined"),
    [frequency, String(size), reason].map(text => html("td", {}, text))));
  const titles = ["callee", "decision", "frequency", "size", "reason"].map(title => html("th", {}, title));
  return html("table", { id: "inlining" }, html("tr", {}, titles), rows);
}

function machineCode(code) {
  if (!code.instructions.length) return html("p", { class: "faint" }, "The report has no room for this code.");
  const groups = [];
  for (const [offset, text, place, guess] of code.instructions) {
    if (groups.at(-1)?.key !== String(place)) groups.push({ key: String(place), place, lines: [] });
    groups.at(-1).lines.push(html("div", {}, span("faint", offset.toString(16).padStart(4) + "  "), text,
      guess && html("span", { class: "bad", title: "Leaves if " + guess }, "  guard")));
  }
  const rows = groups.map(({ place, lines }) => {
    const [source, line] = place ?? [];
    const label = place && html("button", { onclick: () => goTo({ source, line }) },
      span("faint", line + "  "), linesOf(run.sources[source])[line - 1]?.trim() ?? run.sources[source].name);
    return html("tr", {}, html("td", {}, label), html("td", {}, lines));
  });
  const note = "A call, a poll or a guard has its own line. Other instructions go with the next of those.";
  return [html("p", { class: "faint" }, note), html("table", { id: "machine" }, rows)];
}

showSummary();
if (run.functions.length) showFunction(run.functions[0]);
