"""Errors whose message is written for the user.

SirenError
├── InputError        a file, option or value that cannot be used
├── NotEnoughRatings  nothing to learn from yet
└── BundleError       a bundle that is missing, damaged or too new
"""


class SirenError(Exception):
    def __reduce__(self) -> tuple[object, ...]:
        """Errors cross between processes, and a subclass may not take its message as argument."""
        return self.__new__, (type(self), *self.args), vars(self)


class InputError(SirenError, ValueError):
    pass


class NotEnoughRatings(SirenError):
    pass


class BundleError(SirenError):
    pass
