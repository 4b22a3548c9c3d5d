"""A trained model: what training hands over, and the folder that it is kept in."""
