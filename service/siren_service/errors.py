"""The service's errors, under siren_model's SirenError.

SirenError
├── NotFound          no such user, item, rating or model
├── Conflict          the request is fine, but not in the present state
│   └── RetrainRunning
├── Unavailable       try again soon
│   ├── DatabaseDown
│   └── Overloaded
└── InputError
    └── FieldError    names the field of a request
"""

from siren_model.errors import InputError, SirenError


class NotFound(SirenError):
    pass


class Conflict(SirenError):
    pass


class RetrainRunning(Conflict):
    def __init__(self) -> None:
        super().__init__("another retrain is running")


class Unavailable(SirenError):
    pass


class DatabaseDown(Unavailable):
    def __init__(self) -> None:
        super().__init__("the database is not answering")


class Overloaded(Unavailable):
    def __init__(self) -> None:
        super().__init__("too many requests are waiting")


class FieldError(InputError):
    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field
