"""The `taste` block of the `live` recipe: SiReN over edges in any order."""
