// A field for a filter expression, with conditions to pick from the catalogue's attributes.

import { el } from "../core/dom.js";
import { number, sentence, shorten } from "../core/format.js";
import {
  bound, button, choicesOf, field, hint, input, quietButton, select,
} from "../parts/widgets.js";

const EXCERPT = 30; // characters on each side of an error
const PLAIN_NAME = /^(?!(and|or|not|in|true|false)$)[a-z_]\w*$/i; // others need backquotes

const compare = (operator) => (name, value) => `${name} ${operator} ${value}`;
const EQUALITY = { is: compare("=="), "is not": compare("!=") };
const ago = (operator) => (name, days) => `${name} ${operator} days_ago(${days})`;
// By type of attribute, each test and how it is written.
const TESTS = {
  text: EQUALITY,
  boolean: { is: EQUALITY.is },
  number: {
    "is under": compare("<"),
    "is at most": compare("<="),
    "is at least": compare(">="),
    "is over": compare(">"),
    ...EQUALITY,
  },
  date: {
    "is in the last days": ago(">="),
    "is before": compare("<"),
    "is on or after": compare(">="),
  },
  list: {
    include: (name, value) => `${value} in ${name}`,
    "do not include": (name, value) => `not ${value} in ${name}`,
  },
};

const conditions = new WeakMap(); // the one being picked, by the object that holds the filter

/** `holder.filter` is the text. `error` is the server's objection to it, if it has one. */
export function expressionField(label, holder, attributes, error) {
  const condition = conditions.get(holder);
  const toggle = () => conditions.set(holder, condition ? null : { name: "", test: "", value: "" });
  return el("div.expression", {},
    field(label, el("textarea", {
      ...bound(holder, "filter"), rows: 1, spellcheck: "false", "aria-invalid": Boolean(error),
    })),
    error && objection(holder.filter, error),
    attributes.length > 0 &&
      quietButton("Pick a condition", toggle, { "aria-expanded": Boolean(condition) }),
    condition && attributes.length > 0 && picker(holder, condition, attributes));
}

function objection(text, { message, position }) {
  const letters = [...text, " "]; // the space is marked when the text ends too soon
  const part = (from, to) => letters.slice(Math.max(from, 0), to).join("");
  return el("div.error", { role: "alert" },
    el("p", {}, sentence(message)),
    position !== null && el("pre.excerpt", {},
      position > EXCERPT && "…", part(position - EXCERPT, position),
      el("mark", {}, part(position, position + 1)),
      part(position + 1, position + EXCERPT), position + EXCERPT < letters.length && "…"));
}

function picker(holder, condition, attributes) {
  const attribute = attributes.find(({ name }) => name === condition.name) ?? attributes[0];
  const { name, type, values, min, max } = attribute;
  if (condition.of !== name) {
    const value = type === "boolean" ? "true" : "";
    Object.assign(condition, { name, of: name, test: Object.keys(TESTS[type])[0], value });
  }
  const isDays = condition.test === "is in the last days";
  const isText = type !== "number" && type !== "boolean" && !isDays;
  const add = () => {
    if (condition.value === "") return;
    const value = isText ? JSON.stringify(condition.value) : condition.value;
    const before = holder.filter.trim();
    const kept = /\bor\b/i.test(before) ? `(${before})` : before; // "and" binds more tightly
    const added = TESTS[type][condition.test](PLAIN_NAME.test(name) ? name : `\`${name}\``, value);
    holder.filter = kept ? `${kept} and ${added}` : added;
    if (type !== "boolean") condition.value = "";
  };
  const onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault(); // it would save the placement
    add();
  };
  const inputType = (isText && (type === "date" ? "date" : "text")) || "number";
  const listId = `values-${attributes.indexOf(attribute)}`;
  const bounds = [min, max].map((value) => (type === "number" ? number(value) : value));
  const commonest = values.slice(0, 4).map(({ value }) => shorten(String(value), 30));
  return el("div.picker", {},
    el("div.fields", {},
      field("Attribute", select(condition, "name", choicesOf(attributes.map((each) => each.name)))),
      field("Test", select(condition, "test", choicesOf(Object.keys(TESTS[type])))),
      field("Value", type === "boolean"
        ? select(condition, "value", choicesOf(["true", "false"]))
        : input(condition, "value", {
          type: inputType, step: "any", list: inputType === "text" && listId, onkeydown,
        }))),
    el("datalist", { id: listId }, values.map(({ value }) => el("option", { value }))),
    el("div.entry", {},
      hint(`${number(attribute.items)} items have it. `, min === null
        ? `The commonest: ${commonest.join(", ")}.`
        : `From ${bounds.join(" to ")}.`),
      button("Add", add, { "aria-disabled": condition.value === "" })));
}
