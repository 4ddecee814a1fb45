"""Who may read and who may write."""

import hmac

from grpc import StatusCode

from spallwatch_services.gateway.errors import ApiError
from spallwatch_services.gateway.settings import GatewaySettings, split_tokens


class Access:
    """Without tokens, which only loopback allows, everyone may write."""

    def __init__(self, settings: GatewaySettings) -> None:
        self._readers = split_tokens(settings.read_tokens)
        self._writers = split_tokens(settings.write_tokens)
        self.tokens_required = bool(self._readers or self._writers)

    def admit(self, authorization: str, *, writes: bool) -> bool:
        """Raise `ApiError` unless the header allows the call. Returns whether it allows writes."""
        scheme, _, token = authorization.partition(" ")
        token = token.strip() if scheme.lower() == "bearer" else ""
        if not self.tokens_required or _is_among(token, self._writers):
            return True
        if not _is_among(token, self._readers):
            raise ApiError(
                StatusCode.UNAUTHENTICATED, "send a valid token as 'Authorization: Bearer TOKEN'"
            )
        if writes:
            raise ApiError(StatusCode.PERMISSION_DENIED, "this call needs a write token")
        return False


def _is_among(token: str, tokens: list[str]) -> bool:
    return token.isascii() and any(hmac.compare_digest(token, known) for known in tokens)
