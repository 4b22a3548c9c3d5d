// What every page knows about the service.

import { watch } from "./live.js";

export const watchHealth = () => watch("health", "health/ready", { every: 3000 });

/** The model, the scale, the kinds of event, and what the key allows. */
export const watchServing = () => watch("serving", "serving");

/** Every list that the console asks for. It is not shown to the user, so it is no impression. */
export const TRIAL_OPTIONS = { explain: true, titles: true, track: false };
