"""Live counts: each item's likes, and the store's tallies, kept current with no rescan.

    writers ─► notes (changes.py) ─► counting.py ─► log and checkpoint ─► every worker

One process at a time turns the notes into a step, appends that to the log, and deletes the notes,
in one transaction. Everything is in the database, so a restart or a restore loses nothing.
"""
