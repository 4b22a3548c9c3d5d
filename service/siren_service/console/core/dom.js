// Drawing. A view describes elements with `el`, and `render` changes only what differs from the
// last description, so scroll positions, focus and typed text stay where they are.
// Strings only ever become text nodes and attribute values, never markup.

const SVG = "http://www.w3.org/2000/svg";
const PROPERTIES = new Set(["value", "checked"]); // their attributes only give a default
const OWN = new Set(["key", "autofocus"]); // a browser would honour "autofocus" only once

const keys = new WeakMap(); // by node
const attributesOf = new WeakMap(); // by element, as last described
let draw;
let isQueued = false;
let toFocus = null;

/**
 * `tag` may carry classes, as in "p.muted.small". An attribute "onclick" is a listener, after
 * which the page is drawn again. "key" tells an element from its siblings when they move.
 */
export function el(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const className = [...classes, attributes.class].filter(Boolean).join(" ") || null;
  return { name, attributes: { ...attributes, class: className }, children };
}

/** Calls `drawPage` now, and after every `redraw`. */
export function mount(drawPage) {
  draw = drawPage;
  draw();
}

export function redraw() {
  if (isQueued) return;
  isQueued = true;
  queueMicrotask(() => {
    isQueued = false;
    draw();
  });
}

export function render(container, ...children) {
  const focused = [];
  for (let node = document.activeElement; container.contains(node); node = node.parentNode) {
    focused.push(node);
  }
  toFocus = null;
  updateChildren(container, children);
  if (toFocus) return toFocus.focus();
  // If the focused control is gone, the keyboard goes on from what held it.
  const nearest = focused.find((node) => node.isConnected);
  if (!nearest || nearest === document.activeElement) return;
  if (nearest.tabIndex < 0) nearest.tabIndex = -1;
  nearest.focus({ preventScroll: true });
}

/** [key, child] pairs. An absent child keeps its place in the numbering of those with no key. */
function flatten(children, prefix = "") {
  return children.flatMap((child, at) => {
    if (Array.isArray(child)) return flatten(child, `${prefix}${at}.`);
    if (!child && child !== 0) return [];
    return [[`${prefix}${child.name} ${child.attributes?.key ?? at}`, child]];
  });
}

function updateChildren(parent, children) {
  const unused = new Map([...parent.childNodes].map((node) => [keys.get(node), node]));
  const nodes = new Set(flatten(children).map(([key, child]) => {
    const node = unused.get(key) ?? create(child, parent);
    unused.delete(key);
    keys.set(node, key);
    if (child.name) updateElement(node, child);
    else if (node.data !== String(child)) node.data = child;
    return node;
  }));
  for (const node of [...parent.childNodes]) if (!nodes.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function create({ name, attributes }, parent) {
  if (!name) return document.createTextNode("");
  const isSvg = name === "svg" || parent.namespaceURI === SVG;
  const element = isSvg ? document.createElementNS(SVG, name) : document.createElement(name);
  if (attributes.autofocus) toFocus = element;
  return element;
}

function updateElement(element, { attributes, children }) {
  updateChildren(element, children); // first, since a select's value needs its options
  const before = attributesOf.get(element) ?? {};
  attributesOf.set(element, attributes);
  for (const name of Object.keys({ ...before, ...attributes })) {
    const value = attributes[name];
    if (PROPERTIES.has(name) && element.matches("input, select, textarea")) {
      if (element[name] !== value) element[name] = value;
    } else if (value !== before[name] && !OWN.has(name)) setAttribute(element, name, value);
  }
}

function setAttribute(element, name, value) {
  if (name.startsWith("on")) {
    element[name] = value && ((event) => {
      value(event);
      redraw();
    });
  } else if (name.startsWith("--")) element.style.setProperty(name, value ?? null);
  else if (value == null || (value === false && !name.startsWith("aria-"))) {
    element.removeAttribute(name);
  } else element.setAttribute(name, value);
}
