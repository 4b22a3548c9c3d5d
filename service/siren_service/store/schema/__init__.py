"""The tables as they stand after the newest migration. Times are microseconds since 1970."""

REVISION = "0005"
