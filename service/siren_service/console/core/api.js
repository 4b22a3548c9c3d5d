// Calls to the service.

const ROOT = new URL("../..", import.meta.url); // which may be a proxy's path prefix
const KEY_NAME = `siren-key:${ROOT.pathname}`;

export const storedKey = {
  get: () => sessionStorage.getItem(KEY_NAME),
  set: (key) => sessionStorage.setItem(KEY_NAME, key),
  forget: () => sessionStorage.removeItem(KEY_NAME),
};

export class ApiError extends Error {
  /** `status` is 0 with no answer. `problem` is the first entry of the answer's `detail`. */
  constructor(status, { message, field = null, position = null }) {
    super(message);
    Object.assign(this, { status, field, position });
  }

  /** "api" or "admin" when the cause is a missing key. */
  get needs() {
    if (this.field !== "Authorization") return null;
    return this.status === 401 ? "api" : "admin";
  }

  /** Whether the same request may soon succeed. */
  get isOutage() {
    return this.status === 0 || this.status >= 500;
  }
}

/** A template tag: path`users/${id}/events` keeps each value inside its own segment. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** Resolves to the answer's JSON, and rejects with an ApiError. A `body` makes it a POST. */
export async function api(address, options = {}) {
  const { query, body, method = body ? "POST" : "GET", signal, key = storedKey.get() } = options;
  if (/\/\.\.?(\/|$)/.test(address)) {
    throw new ApiError(400, { message: 'A browser cannot put the id "." or ".." in an address.' });
  }
  const url = new URL(address, ROOT);
  url.search = new URLSearchParams(query);
  const headers = body ? { "Content-Type": "application/json" } : {};
  // A header holds bytes, and the service compares keys as UTF-8.
  const keyBytes = new TextEncoder().encode(key ?? "");
  if (key) headers.Authorization = `Bearer ${String.fromCharCode(...keyBytes)}`;
  const request = { method, body: JSON.stringify(body), headers, signal, cache: "no-store" };
  const response = await fetch(url, request).catch(() => null);
  const answer = response?.status === 204 ? {} : await response?.json().catch(() => null);
  if (response?.ok && answer) return answer;
  if (!response || response.ok) throw new ApiError(0, { message: "The service does not answer." });
  const message = `The service answered with status ${response.status}.`;
  throw new ApiError(response.status, { message, ...answer?.detail?.[0] });
}

/** Follows `next` through a paged route, and joins the pages' lists called `name`. */
export async function allPages(name, address, options) {
  const entries = [];
  for (let query = options.query; query; ) {
    const page = await api(address, { ...options, query });
    entries.push(...page[name]);
    query = page.next && { ...query, after: page.next };
  }
  return { [name]: entries };
}
