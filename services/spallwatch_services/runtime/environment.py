"""Settings that are read from `SPALLWATCH_<NAME>` unless they are given."""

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
            problems = (
                "".join(f"SPALLWATCH_{str(name).upper()}: " for name in problem["loc"][:1])
                + problem["msg"].removeprefix("Value error, ")
                for problem in error.errors()
            )
            raise InputError("; ".join(problems)) from None
