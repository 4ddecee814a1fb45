"""A call's failure, in gRPC's status codes whichever way the call came."""

from grpc import StatusCode

from spallwatch.errors import InputError
from spallwatch.plant.assets import UnmappedError


class ApiError(Exception):
    def __init__(self, code: StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code


EXPECTED_ERRORS = (ApiError, InputError, ConnectionError)
# All that a caller is told of any other error.
UNEXPECTED = "the gateway failed; its log says why"


def status_of(error: Exception) -> StatusCode:
    """The code for one of `EXPECTED_ERRORS`."""
    if isinstance(error, ApiError):
        return error.code
    if isinstance(error, UnmappedError):
        return StatusCode.NOT_FOUND
    return StatusCode.INVALID_ARGUMENT if isinstance(error, InputError) else StatusCode.UNAVAILABLE


def not_found(what: str, name: str) -> ApiError:
    return ApiError(StatusCode.NOT_FOUND, f"there is no {what} {name[:200]!r}")
