"""The way to a receiver: its addresses, its certificate, and any proxy between."""

import asyncio
import socket
import ssl
from contextlib import suppress
from pathlib import Path
from urllib.request import getproxies, proxy_bypass

import httpx

from protolvq_service.errors import UnreachableError
from protolvq_service.schemas.addresses import is_forbidden
from protolvq_service.store.webhooks import SECONDS_TO_ANSWER


def _trusted_authorities(ca_file: Path | None) -> ssl.SSLContext:
    """Trust the public certificate authorities, and the operator's own."""
    context = httpx.create_ssl_context()
    if ca_file is not None:
        try:
            context.load_verify_locations(ca_file)
        except OSError:
            raise UnreachableError(
                "The certificates in PROTOLVQ_WEBHOOK_CA_FILE can no longer be read."
            ) from None
    return context


def _proxy_for(url: httpx.URL) -> str | None:
    """Give the proxy that the environment names for a URL, if any."""
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if proxy is None or proxy_bypass(url.netloc.decode()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


async def _allowed_addresses(name: str) -> list[str]:
    """Look a name up, and leave out the forbidden addresses."""
    found = await asyncio.to_thread(
        socket.getaddrinfo, name, None, type=socket.SOCK_STREAM
    )
    addresses = [str(socket_address[0]) for *_, socket_address in found]
    allowed = [address for address in addresses if not is_forbidden(address)]
    if not allowed:
        raise UnreachableError(
            f"Its host resolves to {addresses[0]}, a link-local or metadata address, "
            "to which nothing is sent."
        )
    return allowed


async def _hosts_to_try(name: str, proxy: str | None) -> list[str]:
    """Give what to connect to.

    That is the very addresses that were checked, since a second lookup could give
    others. A proxy gets the name, which it may be alone in knowing.
    """
    if proxy is None:
        return await _allowed_addresses(name)
    with suppress(socket.gaierror):
        await _allowed_addresses(name)
    return [name]


def _check_certificate(error: BaseException | None) -> None:
    """Name the cure, if a certificate was the cause of an error."""
    while error is not None:
        if isinstance(error, ssl.SSLCertVerificationError):
            reason = error.verify_message.rstrip(".")
            raise UnreachableError(
                f"Its certificate was refused: {reason}. If your own authority issued "
                "it, name that in PROTOLVQ_WEBHOOK_CA_FILE."
            )
        error = error.__cause__ or error.__context__


async def _post_to_first_host(
    url: httpx.URL, body: str, headers: dict[str, str], ca_file: Path | None
) -> httpx.Response:
    """Post to the first of a receiver's addresses that takes the connection."""
    name = url.raw_host.decode()
    proxy = _proxy_for(url)
    hosts = await _hosts_to_try(name, proxy)
    client = httpx.AsyncClient(
        verify=_trusted_authorities(ca_file),
        proxy=proxy,
        trust_env=False,
        follow_redirects=False,
        # An address that stays silent must leave time for the others.
        timeout=httpx.Timeout(None, connect=SECONDS_TO_ANSWER / len(hosts)),
    )
    # Through a proxy, this would be taken for the name in the proxy's own certificate.
    tls_name = {"sni_hostname": name} if proxy is None else {}
    errors = []
    async with client:
        for host in hosts:
            try:
                async with client.stream(
                    "POST",
                    url.copy_with(host=host),
                    content=body,
                    headers=headers | {"host": url.netloc.decode()},
                    extensions=tls_name,
                ) as reply:
                    return reply
            except (httpx.ConnectError, httpx.ConnectTimeout) as error:
                _check_certificate(error)
                errors.append(error)
    raise errors[0]


async def post(
    url: str, body: str, headers: dict[str, str], ca_file: Path | None
) -> httpx.Response:
    """Post to a receiver. The reply's body is never read, nor a redirect followed.

    Raises
    ------
    UnreachableError
        If no reply came. Its message is for the admin.
    """
    try:
        async with asyncio.timeout(SECONDS_TO_ANSWER):
            return await _post_to_first_host(httpx.URL(url), body, headers, ca_file)
    except TimeoutError:
        problem = f"It did not answer within {SECONDS_TO_ANSWER} seconds."
    except (socket.gaierror, UnicodeError):
        problem = "Its name cannot be resolved."
    except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
        problem = f"It cannot be reached ({type(error).__name__})."
    raise UnreachableError(problem)
