"""Whether the lists work: impressions, the feedback credited to them, and experiments."""
