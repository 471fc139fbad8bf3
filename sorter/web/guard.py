"""Who may use the page. It can move servos, so every request passes here first."""

from contextlib import suppress
from hmac import compare_digest
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sorter.calibration.backup import MOST_BACKUP_BYTES
from sorter.calibration.shelf import MOST_MODEL_BYTES
from sorter.home import metrics_token

MOST_ORDER_BYTES = 256 * 1024
MOST_PHOTOGRAPH_BYTES = 64 * 1024 * 1024
UPLOAD_LIMITS = {
    "/api/models": MOST_MODEL_BYTES,
    "/api/restore": MOST_BACKUP_BYTES,
    "/api/photos": MOST_PHOTOGRAPH_BYTES,
}
MONITORED = ("/metrics", "/health")
COOKIE_LIFE_S = 400 * 86_400  # the longest that browsers allow
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; style-src 'self' 'unsafe-inline'; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


class Guard:
    """With no token it serves only requests addressed to loopback, which defeats a site that rebinds its name."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token
        # Browsers share cookies between ports, so each machine's has its own name.
        self._cookie = f"sorter-{metrics_token(f'cookie {token}')[:8]}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
                MutableHeaders(scope=message).setdefault("Cache-Control", "no-store")
            await send(message)

        await (self._answer(Request(scope)) or self._app)(scope, receive, send_with_headers)

    def _answer(self, request: Request) -> Response | None:
        """None lets it through."""
        headers, path, reads = request.headers, request.scope["path"], request.method in ("GET", "HEAD")
        host = headers.get("host", "")
        if not self._token and not _is_loopback(host):
            return _refusal(403, "This page answers only to localhost. For other addresses, start it with --listen.")
        is_own = headers.get("sec-fetch-site", "none") in ("same-origin", "none")
        is_own &= headers.get("origin", f"//{host}").partition("//")[2] == host
        # No other site can add a header without first asking leave, which is never given.
        if not (reads and path == "/") and not (is_own and (reads or "x-sorter" in headers)):
            return _refusal(403, "Only the sorter's own page may ask this. A program must send the header X-Sorter.")
        if self._token:
            if reads and path == "/" and _matches(request.query_params.get("token"), self._token):
                welcome = RedirectResponse("/", 303)  # takes the token out of the address bar
                welcome.set_cookie(self._cookie, self._token, COOKIE_LIFE_S, httponly=True, samesite="lax")
                return welcome
            bearer = headers.get("authorization", "").removeprefix("Bearer ")
            may_monitor = path in MONITORED and _matches(bearer, metrics_token(self._token))
            if not (
                may_monitor or _matches(bearer, self._token) or _matches(request.cookies.get(self._cookie), self._token)
            ):
                return _refusal(
                    401, "Open the link or QR code that `sorter link` prints. / Abra el enlace de `sorter link`."
                )
        if "transfer-encoding" in headers:
            return _refusal(411, "State the length of what is sent.")
        if int(headers.get("content-length", 0)) > (limit := UPLOAD_LIMITS.get(path, MOST_ORDER_BYTES)):
            return _refusal(413, f"That is larger than the limit of {limit / 2**20:g} MiB.")
        return None


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ip_address(name).is_loopback
    return False


def _matches(given: str | None, token: str) -> bool:
    return compare_digest((given or "").encode(), token.encode())


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status, headers={"Connection": "close"})
