"""From a request to a list: the loaded model, what is on offer, and the caches."""
