"""All SQL. Functions take a connection, so commands and the API share them.

Writers take locks in one order, which rules out deadlock: the state row, then items by id,
then users by id. A user's ratings change only while that user is locked.
"""
