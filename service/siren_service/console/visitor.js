// Who is browsing: a user's stored ratings, and the trial ones, which never leave this page's
// memory except in a request for a list.

import { ApiError, api } from "./api.js";

export const MOST_RATINGS = 10_000; // in one page of the API, and in one request for a list

export class Visitor {
  stored = null; // by item id, the newest first; null until read
  trials = new Map(); // by item id, the oldest first: the item, and `liked`

  /** `userId` is null for a new visitor. */
  constructor(userId) {
    this.userId = userId;
    if (userId === null) this.stored = new Map();
  }

  async readRatings(signal) {
    if (this.userId === null) return;
    if (this.userId === "." || this.userId === "..") {
      throw new ApiError(`A browser cannot put the user id "${this.userId}" in an address.`);
    }
    const path = `users/${encodeURIComponent(this.userId)}/ratings`;
    const ratings = [];
    for (let after = ""; after !== null; ) {
      const page = await api(path, { query: { after, limit: MOST_RATINGS }, signal });
      ratings.push(...page.ratings);
      after = page.next;
    }
    const time = (rating) => (rating.timestamp ? Date.parse(rating.timestamp) : -Number.MAX_VALUE);
    ratings.sort((a, b) => time(b) - time(a));
    this.stored = new Map(ratings.map((rating) => [rating.item_id, rating]));
  }

  /** The same opinion twice takes it back. */
  toggle(item, liked) {
    const before = this.trials.get(item.item_id);
    this.trials.delete(item.item_id);
    if (before?.liked !== liked) this.trials.set(item.item_id, { ...item, liked });
  }

  /** Whether trial ratings would push the oldest stored ones out of a request. */
  get isTooLong() {
    return this.trials.size > 0 && this.trials.size + (this.stored?.size ?? 0) > MOST_RATINGS;
  }

  /** The list, from routes that store nothing. `serving` is the answer of GET /serving. */
  async recommendations(options, serving, signal) {
    if (this.trials.size && this.stored && serving.recipe === "live") {
      const body = { ...options, ratings: this.#ratings(serving.scale) };
      return api("recommendations", { body, signal });
    }
    const body = { ...options, exclude: [...this.trials.keys()] };
    if (this.userId === null) return api("trending", { body, signal });
    body.user_ids = [this.userId];
    return (await api("recommendations/batch", { body, signal })).lists[0];
  }

  #ratings({ low, high }) {
    const tried = [...this.trials.values()].map(({ item_id, liked }) => (
      { item_id, rating: liked ? high : low }));
    // A rating stored before the scale was narrowed would be refused.
    const kept = [...this.stored.values()]
      .filter(({ item_id }) => !this.trials.has(item_id))
      .map(({ item_id, rating, timestamp }) => (
        { item_id, rating: Math.min(Math.max(rating, low), high), timestamp }));
    return [...tried, ...kept].slice(0, MOST_RATINGS);
  }
}
