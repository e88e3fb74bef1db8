// The audit's data, and the elements from which the page is built. Strings only ever become text nodes.

const byId = (id) => document.getElementById(id);
const audit = JSON.parse(byId("data").textContent);

const KINDS = { identical: "Identical", copy: "Copy", "same-view": "Same view" };

const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const distinct = (values) => [...new Set(values)];

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

function element(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

// Short facts in a row, which breaks between them rather than within one.
function facts(...parts) {
  return parts.filter(Boolean).flatMap((part, at) => [at > 0 && " · ", element("span", { class: "fact" }, part)]);
}

function shape(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// A list of which only one page exists at a time. `reveal(index)` turns to the page of an item;
// `first()` is the index at which the present page begins.
function paged(items, size, noun, draw) {
  const pages = Math.ceil(items.length / size);
  const list = element("div", { class: "items" });
  const range = element("span");
  const previous = element("button", { onclick: () => turn(page - 1) }, "Previous");
  const next = element("button", { onclick: () => turn(page + 1) }, "Next");
  const choice = element("input", { type: "number", min: 1, max: pages, "aria-label": "Page" });
  const pager = element("div", { class: "pager" }, previous, next, pages > 5 && choice, range);
  const node = element("div", {}, list, pages > 1 && pager);
  let page;

  function show(wanted) {
    page = Math.max(0, Math.min(pages - 1, wanted));
    const first = page * size;
    const shown = items.slice(first, first + size);
    const last = shown.length > 1 ? ` to ${number(first + shown.length)}` : "";
    list.replaceChildren(...shown.map(draw));
    range.textContent = `${noun} ${number(first + 1)}${last} of ${number(items.length)}`;
    choice.value = page + 1;
    previous.disabled = page === 0;
    next.disabled = page === pages - 1;
  }

  function turn(wanted) {
    show(wanted);
    if (node.getBoundingClientRect().top < 0) node.scrollIntoView();
  }

  choice.addEventListener("change", () => turn(Math.floor(choice.value) - 1));
  show(0);
  return { node, reveal: (index) => show(Math.floor(index / size)), first: () => page * size };
}
