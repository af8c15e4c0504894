"""Errors that only a server meets."""

from truthserum.errors import InputError, TruthSerumError


class UnavailableError(TruthSerumError):
    """The caller did nothing wrong, and may try again."""

    code = "not_ready"
    status = 503


class StoreError(UnavailableError):
    code = "store_unavailable"


class OverloadError(UnavailableError):
    code = "overloaded"


class JuryError(UnavailableError):
    code = "jury_unavailable"


class DeadlineError(UnavailableError):
    code = "timed_out"


class UnauthenticatedError(TruthSerumError):
    code = "unauthenticated"
    status = 401


class ForbiddenError(TruthSerumError):
    code = "forbidden"
    status = 403


class CrossSiteError(TruthSerumError):
    code = "cross_site"
    status = 403


class UnknownHostError(TruthSerumError):
    code = "unknown_host"
    status = 403


class MalformedError(InputError):
    """A body that cannot be read at all."""

    code = "malformed"
    status = 400


class UnsupportedEncodingError(InputError):
    code = "unsupported_encoding"
    status = 415


class KeyReusedError(InputError):
    code = "idempotency_key_reused"


class InternalError(TruthSerumError):
    code = "internal_error"
    status = 500
