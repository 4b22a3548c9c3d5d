"""The default recipe, which computes a user from their current feedback."""
