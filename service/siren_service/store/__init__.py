"""All SQL. Functions take a connection, so commands and the API share them.

Writers take locks in one order, which rules out deadlock: the state row, then items by id,
then users by id. A user's ratings and events change only while that user is locked, and each
change is noted for the live counts (changes.py).
"""
