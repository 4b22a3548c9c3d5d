// The form that starts an experiment.

import { path } from "../core/api.js";
import { el } from "../core/dom.js";
import { watch } from "../core/live.js";
import { kindChoices } from "../parts/events.js";
import { action, operate } from "../parts/operations.js";
import {
  button, cardHead, choicesOf, field, form, hint, input, nameField, quietButton, removeButton,
  select,
} from "../parts/widgets.js";

export const METRICS = {
  conversion: "The share of users who reach it",
  events: "Events per user",
  value: "Value per user",
};
const RATING_GOALS = new Map([["rating", "Any rating"], ["rating:like", "A good rating"]]);
const SOURCES = [["", "Unchanged"], ["personal", "Personal"], ["trending", "Trending"]];
const RECIPES = [["", "The site's model"], ["live", "Own, live"], ["paper", "Own, paper"]];
const ARMS = { least: 2, most: 10 };

export const goalLabel = (goal) => RATING_GOALS.get(goal)?.toLowerCase() ?? goal;

const newArm = (name, source = "") =>
  ({ name, source, share: "", placement: "", recipe: "", options: "" });

export const newExperiment = () => ({
  name: "",
  goal: "purchase",
  metric: "conversion",
  placement: "",
  arms: [newArm("trending", "trending"), newArm("personal")],
});

const filled = (fields) =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== ""));

function start({ name, arms, ...rest }, close) {
  const body = {
    ...filled(rest),
    arms: arms.map(({ share, options, ...arm }) => filled({
      ...arm,
      share: share && share / 100,
      options: options.trim() && options.trim().split(/\s+/),
    })),
  };
  operate("Starting the experiment", path`experiments/${name}`, { method: "PUT", body }, close);
}

export function experimentForm(plan, kinds, close) {
  const placements = choicesOf(
    watch("placements", "placements").data?.placements.map(({ name }) => name) ?? []);
  const { arms } = plan;
  return form("form.card", () => start(plan, close),
    cardHead("New experiment"),
    el("div.fields", {},
      nameField(plan, { autofocus: true }),
      field("Goal", select(plan, "goal", [...kindChoices(kinds), ...RATING_GOALS])),
      field("Measured as", select(plan, "metric", Object.entries(METRICS))),
      field("On", select(plan, "placement", [["", "All personal lists"], ...placements]))),
    arms.map((arm, at) => el("fieldset", {},
      el("legend", {}, at ? `Arm ${at + 1}` : "Arm 1, the control"),
      el("div.entry", {},
        el("div.fields", {},
          nameField(arm),
          field("Share in %", input(arm, "share",
            { type: "number", min: 0, max: 100, step: "any", placeholder: "Equal" })),
          field("Source", select(arm, "source", SOURCES)),
          field("Placement", select(arm, "placement", [["", "Unchanged"], ...placements])),
          field("Model", select(arm, "recipe", RECIPES)),
          field("Training options", input(arm, "options", { placeholder: "live.epochs=3" }))),
        arms.length > ARMS.least && removeButton(`arm ${at + 1}`, () => arms.splice(at, 1))))),
    arms.length < ARMS.most && quietButton("Add an arm", () => arms.push(newArm(""))),
    hint("Each user stays in one arm. Arms with no share split the rest equally."),
    el("div.actions", {}, button("Cancel", close), action("Start", null, { class: "primary" })));
}
