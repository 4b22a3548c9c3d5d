"""What training and ranking read: ids, ratings, events, and what they mean."""
