// Calls to the service, and what becomes of those that fail.

const ROOT = new URL("..", import.meta.url);
const KEY_NAME = `siren-key:${ROOT.pathname}`;

export const storedKey = {
  get: () => sessionStorage.getItem(KEY_NAME),
  set: (key) => sessionStorage.setItem(KEY_NAME, key),
  forget: () => sessionStorage.removeItem(KEY_NAME),
};

export class ApiError extends Error {
  /** `needs` is "api" or "admin" when the cause is a missing key. */
  constructor(message, needs = null) {
    super(message);
    this.needs = needs;
  }
}

/** Resolves to the answer's JSON. A `body` makes the request a POST. */
export async function api(path, { query, body, signal, key = storedKey.get() } = {}) {
  const url = new URL(path, ROOT);
  url.search = new URLSearchParams(query);
  const headers = body ? { "Content-Type": "application/json" } : {};
  // A header holds bytes, and the service compares keys as UTF-8.
  const keyBytes = new TextEncoder().encode(key ?? "");
  if (key) headers.Authorization = `Bearer ${String.fromCharCode(...keyBytes)}`;
  const request = { method: body ? "POST" : "GET", body: JSON.stringify(body), headers, signal };
  const response = await fetch(url, { ...request, cache: "no-store" }).catch(() => null);
  const answer = await response?.json().catch(() => null);
  signal?.throwIfAborted();
  if (!response) throw new ApiError("The service does not answer. Is it still running?");
  if (response.ok && answer) return answer;
  const { field, message } = answer?.detail?.[0] ?? {};
  const needs = field === "Authorization" ? (response.status === 401 ? "api" : "admin") : null;
  throw new ApiError(message ?? `The service answered with status ${response.status}.`, needs);
}

/** Hands a failure to main.js, which shows it or asks for a key. */
export function report(error) {
  if (error.name !== "AbortError") dispatchEvent(new CustomEvent("problem", { detail: error }));
}

/** Wraps `task(signal, ...)` so that each call aborts the last: a late answer never lands. */
export function latest(task) {
  let running;
  return (...args) => {
    running?.abort();
    running = new AbortController();
    return task(running.signal, ...args).catch(report);
  };
}

export async function pause(milliseconds, signal) {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  signal.throwIfAborted();
}
