"""What `siren evaluate` does: get training and test sets, train, score and report."""
