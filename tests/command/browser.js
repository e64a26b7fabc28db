// Uses the report as a reader would, through the document alone.
{
  const all = selector => [...document.querySelectorAll(selector)];
  const text = selector => document.querySelector(selector).textContent;
  const click = (selector, part = "") => all(selector).findLast(it => it.textContent.includes(part)).click();
  const seen = {};
  try {
    click("#functions button", "outer");
    click(".track .mark");
    seen.guilty = [text(".guilty .number"), text(".guilty .text")];
    seen.reason = text("#reason");
    seen.states = text("#states");

    seen.blocks = ["evaluated", "inlined", "optimized"].map(stage => {
      click(`[data-view=${stage}]`);
      return all("#graph rect").filter(box => box.getBoundingClientRect().height > 0).length;
    });
    click("[data-view=inlining]");
    seen.inlining = text("#inlining");
    click("[data-view='machine code']");
    seen.machine = text("#machine");

    click(".line", "fun outer");
    click(".node", "Call");
    seen.clickedNode = text("#states");

    seen.lastLine = text(".line:last-child .text");
    seen.heading = text("h1");
    seen.foreignElements = all("img, h1 *, [src], [href]").length;
    seen.requests = performance.getEntriesByType("resource").length;
  } catch (error) {
    seen.error = error.stack;
  }
  const json = JSON.stringify(seen).replace(/[<>&]/g, letter => "\\u00" + letter.charCodeAt(0).toString(16));
  document.body.appendChild(document.createElement("output")).textContent = json;
}
