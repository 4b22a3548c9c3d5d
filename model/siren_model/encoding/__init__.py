"""From a history or a text to a vector, in NumPy."""
