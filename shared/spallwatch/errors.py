"""The errors that a user can mend."""


class InputError(ValueError):
    """An input cannot be used. The message names the input, the cause and the mend."""


class SpecificationMismatchError(InputError):
    """A representation was made for another model, as happens during a rolling upgrade."""
