"""SiReN: ratings in, a model bundle out. `fit` and `load` are the way in from a notebook."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from siren_model.notebook import Recommender, fit, load

__all__ = ["Recommender", "fit", "load"]


def __getattr__(name: str) -> Any:
    """Imported on first use, which keeps FAISS out of the trainer and of `siren --help`."""
    if name not in __all__:
        raise AttributeError(name)
    from siren_model import notebook

    return getattr(notebook, name)
