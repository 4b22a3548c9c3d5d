// A placement's options as a form holds them, and back.

import { ROWS } from "../parts/events.js";

const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
const isBlank = (value) => value === "" || value?.length === 0 || same(value, {});
// An empty field is sent as it is, for the server to name.
const numeric = (text) => (text === "" ? text : Number(text));

export class Rules {
  /** `saved` are the options that the form starts from. Those with no field stay in `others`. */
  constructor(saved = {}) {
    const { k, diversity, source, rotate, filter, boosts, pins, max_per: limits, ...rest } = saved;
    const { with_event: having, without_event: lacking, ...unrelated } = rest;
    const events = { with_event: having, without_event: lacking };
    const row = Object.keys(ROWS).find((name) => same(ROWS[name].options ?? {}, events));
    this.saved = saved;
    this.row = row ?? "all";
    this.others = row ? unrelated : rest;
    this.k = String(k ?? "");
    this.diversity = String(diversity ?? "");
    this.source = source === "trending" ? source : "";
    this.rotate = String(rotate ?? "");
    this.filter = filter ?? "";
    this.boosts = (boosts ?? []).map((boost) => ({ ...boost, factor: String(boost.factor) }));
    this.pins = (pins ?? []).map((pin) => ({ ...pin, position: String(pin.position) }));
    this.limits = Object.entries(limits ?? {}).map(([name, most]) => ({ name, most: `${most}` }));
  }

  /** Those that are sent: a boost with no filter is still being written. */
  get writtenBoosts() {
    return this.boosts.filter(({ filter }) => filter.trim());
  }

  get options() {
    const edited = {
      k: numeric(this.k),
      diversity: numeric(this.diversity),
      source: this.source,
      rotate: numeric(this.rotate),
      filter: this.filter.trim() && this.filter,
      boosts: this.writtenBoosts.map(({ filter, factor }) => ({ filter, factor: numeric(factor) })),
      pins: this.pins.map((pin) => ({ ...pin, position: numeric(pin.position) })),
      max_per: Object.fromEntries(this.limits.map(({ name, most }) => [name, numeric(most)])),
    };
    const given = Object.entries(edited).filter(([, value]) => !isBlank(value));
    return { ...this.others, ...ROWS[this.row].options, ...Object.fromEntries(given) };
  }

  get isEdited() {
    return !same(this.options, new Rules(this.saved).options);
  }

  startedFrom(options) {
    return same(this.saved, options);
  }
}
