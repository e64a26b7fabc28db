// Everything on the page is made here. A string becomes a text node, so guest text is never markup.
"use strict";

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick" || name === "onchange") element[name] = value;
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(2)) {
    if (child !== null && child !== false) element.append(child);
  }
  return element;
}

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const span = (kind, ...children) => html("span", { class: kind }, ...children);
const byId = id => document.getElementById(id);

function show(id, ...children) {
  byId(id).replaceChildren();
  fill(byId(id), {}, children);
}

// Gives `element` a class that no other element of the container has.
function only(container, kind, element) {
  byId(container).querySelectorAll("." + kind).forEach(other => other.classList.remove(kind));
  element?.classList.add(kind);
}
