"""A worker's copy of the placements, so that lists obey them in an outage too."""

from collections.abc import Iterable
from difflib import get_close_matches

from siren_service.errors import FieldError
from siren_service.serving.options import SavedOptions
from siren_service.store.placements import Placement


class Placements:
    def __init__(self, stored: Iterable[Placement] = ()) -> None:
        self._stored = {placement.name: placement.options for placement in stored}
        self._parsed: dict[str, SavedOptions] = {}

    def get(self, name: str) -> SavedOptions:
        if name not in self._stored:
            near = [
                f": did you mean {each!r}?" for each in get_close_matches(name, self._stored, 1)
            ]
            raise FieldError("placement", f"there is no placement {name!r}{''.join(near)}")
        if name not in self._parsed:
            self._parsed[name] = SavedOptions.model_validate(self._stored[name])
        return self._parsed[name]
