"""From a history, a catalogue and a request to a list."""
