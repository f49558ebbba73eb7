"""What an SDK's error means for the calls after it."""

import math
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime

from promptablate.core.errors import CallError, Fault
from promptablate.models.model import Model

# Providers report these under 400 or 429, which otherwise concern one request or one moment.
ENDS_THE_MODEL = re.compile(
    r"insufficient_quota|billing_hard_limit|credit balance is too low|specified API usage limits"
    r"|API.key.(not.valid|invalid)|valid API key|model_not_found|Model Not Exist",
    re.IGNORECASE,
)
MESSAGE_CHARS = 300


class NoAnswer(CallError):
    """No whole answer came, so the provider may have done the work and charged for it."""


class Unreachable(CallError):
    """No connection could be made."""


@contextmanager
def call_errors(model: Model) -> Iterator[None]:
    """Turns whatever a request, or the reading of its answer, raises into a `CallError`."""
    try:
        yield
    except CallError:
        raise
    except Exception as error:
        # Not chained: the SDK's error holds the request, and so the key.
        raise _call_error(model, error) from None


def status_error(
    model: Model, status: int, body: object, headers: Mapping[str, str] | None = None
) -> CallError:
    error = _classified(model, status, body, headers or {})
    error.status = status
    return error


def _classified(model: Model, status: int, body: object, headers: Mapping[str, str]) -> CallError:
    message = f"HTTP {status}: {model.hide_secrets(_message(body))[:MESSAGE_CHARS]}"
    wait = _retry_after(headers)
    if status in (401, 403):
        fix = f"Check {model.key_env}." if model.key_env else "Name its key with api_key_env."
        return CallError(Fault.MODEL, f"{message} ({fix})")
    if status in (402, 404, 405) or (status < 500 and ENDS_THE_MODEL.search(str(body))):
        return CallError(Fault.MODEL, message)
    # OpenAI answers 429 to a prompt that is larger than a whole minute's allowance.
    if status == 429 and "Request too large" not in message:
        return CallError(Fault.RATE_LIMIT, message, wait)
    if 400 <= status < 500 and status not in (408, 409):
        return CallError(Fault.REQUEST, message)
    return CallError(Fault.PASSING, message, wait)


def _call_error(model: Model, error: BaseException) -> CallError:
    # Both SDKs give an HTTP error these attributes.
    if hasattr(error, "status_code") and hasattr(error, "response"):
        body = getattr(error, "body", None)
        return status_error(model, error.status_code, body, error.response.headers)
    chain = [error]
    while chain[-1].__cause__:
        chain.append(chain[-1].__cause__)
    kinds = " ".join(type(link).__name__ for link in chain)
    if re.search("ConnectError|ConnectTimeout|ClientConnector", kinds):
        return Unreachable(Fault.PASSING, "Could not connect. Check the server and its address.")
    if "Timeout" in kinds:
        return NoAnswer(Fault.PASSING, f"No answer in {model.timeout:g} seconds.")
    return NoAnswer(
        Fault.PASSING, f"The answer broke off or was not readable ({kinds.split()[-1]})."
    )


def _message(body: object) -> str:
    while isinstance(body, dict | list) and body:
        body = body[0] if isinstance(body, list) else body.get("error") or body.get("message")
    return " ".join(str(body or "no reason given").split())


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit):
                return max(seconds, 0)
    with suppress(KeyError, ValueError):
        return max(parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(), 0)
    return None
