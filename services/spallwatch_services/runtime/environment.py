"""Settings that are read from `SPALLWATCH_<NAME>` unless they are given."""

from collections.abc import Callable
from typing import Any, Self

from pydantic import ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from spallwatch.errors import InputError


class EnvironmentSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="SPALLWATCH_", env_ignore_empty=True, hide_input_in_errors=True
    )

    @classmethod
    def load(cls, **given: Any) -> Self:
        """None means not given. Raises `InputError`, naming the variable but never its value."""
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            raise InputError(explain(error, lambda name: f"SPALLWATCH_{name.upper()}")) from None


def explain(error: ValidationError, spell: Callable[[str], str] = str) -> str:
    """Where and what, without the values, which may be secret or huge."""
    return "; ".join(
        "".join(f"{spell(str(place))}: " for place in problem["loc"])
        + problem["msg"].removeprefix("Value error, ")
        for problem in error.errors(include_input=False, include_url=False)[:5]
    )
