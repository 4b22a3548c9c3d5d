"""What all tables share."""

from sqlalchemy import (
    BigInteger,
    Integer,
    MetaData,
    Text,
)

# Byte order is faster than a locale's, and the same in both databases and in Python.
Id = Text().with_variant(Text(collation="C"), "postgresql")
Key = BigInteger().with_variant(Integer(), "sqlite")

metadata = MetaData()
