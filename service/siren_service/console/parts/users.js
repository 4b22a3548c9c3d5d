// Choosing whose list to look at. The choice is shared by the pages that show one.

import { el } from "../core/dom.js";
import { shorten, shortener } from "../core/format.js";
import { TYPING, watch } from "../core/live.js";
import { button, failure, muted, searchBox } from "./widgets.js";

const USERS_SHOWN = 5;
const ID_LENGTH = 24;

/** `id` is null for a new visitor. */
export const chosenUser = { id: null };
const typed = { search: "" };
let entered = null; // the search whose first match is to be chosen when it arrives

export const whose = (id) => (id === null ? "a new visitor" : `user ${shorten(id, ID_LENGTH)}`);

/** Call it before reading `chosenUser`. */
export function userPicker() {
  const { search } = typed;
  const query = { search, limit: USERS_SHOWN };
  const found = watch("users", "users", { query, delay: search ? TYPING : 0 });
  const ids = found.data?.users.map((user) => user.user_id) ?? [];
  if (search && entered === search && ids.length) chosenUser.id = ids[0];
  if (entered !== search || !found.isLoading) entered = null;

  const shown = [null, ...ids].includes(chosenUser.id) ? ids : [chosenUser.id, ...ids];
  const cut = shortener(shown, ID_LENGTH);
  const chip = (label, id) => button(label, () => (chosenUser.id = id),
    { key: id, class: "chip", title: id, "aria-pressed": id === chosenUser.id });
  return [
    searchBox("Find a user by id", typed, "search", 256, () => (entered = typed.search)),
    el("div.chips", { id: "users" },
      chip("New visitor", null),
      shown.map((id) => chip(cut(id), id)),
      found.data && !ids.length && search && muted("No user's id starts with that.")),
    search && failure(found),
  ];
}
