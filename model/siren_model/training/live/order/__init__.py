"""The `order` block of the `live` recipe: what follows what."""
