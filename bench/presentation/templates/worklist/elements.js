// DOM and formatting helpers. Strings become text nodes and are never parsed as markup.

const getElement = (id) => document.getElementById(id);
const formatInteger = (count) => count.toLocaleString("en");
const formatCount = (count, noun) => `${formatInteger(count)} ${noun}${count === 1 ? "" : "s"}`;
const capitalize = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** Create an element. A function-valued attribute becomes an event listener; falsy children are skipped. */
function createElement(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== undefined) node.setAttribute(name, value);
  }
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}

const createButton = (attributes, ...children) =>
  createElement("button", { type: "button", ...attributes }, ...children);

/** Show the elements that belong to the question at `index`, and mark its tab. */
function showQuestion(index) {
  for (const node of document.querySelectorAll("[data-question]")) node.hidden = Number(node.dataset.question) !== index;
  for (const tab of document.querySelectorAll("#questions button")) tab.ariaPressed = Number(tab.value) === index;
}

function addQuestionListener(onSelect) {
  for (const tab of document.querySelectorAll("#questions button"))
    tab.addEventListener("click", () => onSelect(Number(tab.value)));
}

/** Return whether lowercase `text` contains every word of `search`. */
const containsWords = (text, search) =>
  search
    .toLowerCase()
    .split(/\s+/)
    .every((word) => text.includes(word));
