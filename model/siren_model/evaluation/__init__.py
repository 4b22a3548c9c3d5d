"""How well lists match what training never saw."""
