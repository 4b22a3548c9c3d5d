"""The small Python API: fit a data frame, recommend, save and load."""

from siren_model.notebook.fitting import fit
from siren_model.notebook.recommender import Recommender, load

__all__ = ["Recommender", "fit", "load"]
