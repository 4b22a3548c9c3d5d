"""From stored feedback to an active model: the job, its gate, its schedule and its bundles."""
