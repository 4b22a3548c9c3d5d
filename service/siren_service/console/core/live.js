// Keeps what is on the page current. A view calls `watch` for each answer that it shows. The
// request is then repeated for as long as views ask for it, and dropped when they stop. An answer
// belongs to its request, so a late one can never be shown for a newer request.

import { allPages, api } from "./api.js";
import { redraw } from "./dom.js";

// In milliseconds.
const EVERY = 5000;
const RETRY = 2000;
const TIMEOUT = 8000;
const COSTLY_TIMEOUT = 120_000;
const COSTLY_REST = 10; // times as long as the request took
export const TYPING = 200;

const watches = new Map();
const wanted = new Set();

class Watch {
  data = null; // the newest answer to this request
  error = null; // of the newest attempt
  earlier = null; // the answer to the request before, for a view that would otherwise jump
  #running;
  #timer;

  constructor(address, options, request) {
    Object.assign(this, { address, options, request });
  }

  get isLoading() {
    return !this.data && !this.error;
  }

  /** `data`, or while the first answer is awaited, `earlier`. */
  get latest() {
    return this.isLoading ? this.earlier : this.data;
  }

  stop() {
    clearTimeout(this.#timer);
    this.#running?.abort();
  }

  loadAfter(milliseconds) {
    // A hidden tab rests until `refresh`.
    this.#timer = setTimeout(() => document.hidden || this.load(), milliseconds);
  }

  async load() {
    this.stop();
    const { query, body, pages, isCostly, every = EVERY } = this.options;
    const stopped = (this.#running = new AbortController()).signal;
    const timeout = AbortSignal.timeout(isCostly ? COSTLY_TIMEOUT : TIMEOUT);
    const options = { query, body, signal: AbortSignal.any([stopped, timeout]) };
    const started = performance.now();
    const call = pages ? allPages(pages, this.address, options) : api(this.address, options);
    const outcome = await call.then((data) => ({ data, error: null }), (error) => ({ error }));
    if (stopped.aborted) return;
    Object.assign(this, outcome);
    // What was read before an outage is still the best there is. A refusal withdraws it.
    if (this.error && !this.error.isOutage) this.data = null;
    const rest = isCostly ? COSTLY_REST * (performance.now() - started) : 0;
    if (!this.error?.needs) this.loadAfter(this.error?.isOutage ? RETRY : Math.max(every, rest));
    redraw();
  }
}

/**
 * The state of a request. `name` is its place on the page: a new request there ends the last.
 * Options, beside `query` and `body`: `every` and `delay`, the milliseconds between requests and
 * before the first; `isCostly` for one that may be slow; `pages`, the list to read all pages of.
 */
export function watch(name, address, options = {}) {
  const request = JSON.stringify([address, options.query, options.body]);
  const before = watches.get(name);
  wanted.add(name);
  if (before?.request === request) return Object.assign(before, { options });
  before?.stop();
  const started = new Watch(address, options, request);
  started.earlier = before?.data ?? before?.earlier ?? null;
  started.loadAfter(options.delay ?? 0);
  watches.set(name, started);
  return started;
}

/** Runs `view`, and ends the watches that it no longer asks for. */
export function watching(view) {
  wanted.clear();
  const drawn = view();
  for (const [name, each] of watches) {
    if (wanted.has(name)) continue;
    each.stop();
    watches.delete(name);
  }
  return drawn;
}

/** Which key, "api" or "admin", a watched request was refused for lack of. */
export const missingKey = () =>
  [...wanted].map((name) => watches.get(name).error?.needs).find(Boolean);

/** Asks for everything again. Answers that are still on their way are dropped. */
export const refresh = () => Promise.all([...watches.values()].map((each) => each.load()));

document.addEventListener("visibilitychange", () => document.hidden || refresh());
