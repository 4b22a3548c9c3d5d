import pickle

import pytest

from siren_client import ApiError
from siren_model.errors import BundleError
from siren_service.errors import DatabaseDown, FieldError, Overloaded, RetrainRunning


@pytest.mark.parametrize(
    "error",
    [
        BundleError("cut short"),
        DatabaseDown(),
        Overloaded(),
        RetrainRunning(),
        FieldError("k", "too large"),
        ApiError(422, [("k", "too large")]),
    ],
    ids=repr,
)
def test_an_error_keeps_its_cause_between_processes(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))
