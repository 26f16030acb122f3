"""Create one file through GitHub's Contents API. No request carries a `sha`, so none can overwrite."""

import base64
import hashlib
import json
import random
import re
import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlsplit

import httpx2

from kernel import Conflict, KernelError, NotConfigured, current_call
from kernel.kit.network import is_loopback
from kernel_berbotu.github.errors import API_VERSION, Answer, OutcomeUnknown, Unreachable, refusal
from kernel_berbotu.github.remote import COMMIT_ID, Remote

MAX_ATTEMPTS = 8
MAX_UNANSWERED = 3
MAX_ANSWER_BYTES = 4 * 1024 * 1024
RETRY_SECONDS = 20


class _NoAnswer(Unreachable):
    """The request was sent, so it may have been carried out."""


@dataclass(frozen=True)
class Created:
    blob: str
    commit: str | None
    """None where GitHub's answer was lost and the file was then found."""


def create_file(remote: Remote, path: str, content: bytes, message: str) -> Created:
    headers = {
        "Authorization": f"Bearer {remote.token.get_secret_value()}",
        "Accept": "application/vnd.github+json",
        "X-GitHub-Api-Version": API_VERSION,
        "User-Agent": "mcp-kernel-berbotu-vault",
    }
    try:
        # Plain http is allowed on loopback alone, and a proxy would carry the token off it.
        client = httpx2.Client(
            headers=headers,
            timeout=remote.timeout,
            trust_env=not is_loopback(urlsplit(remote.api_url).hostname),
        )
    except (OSError, ValueError, ImportError, httpx2.InvalidURL) as error:
        raise NotConfigured(
            f"No connection can be set up ({type(error).__name__}).",
            suggestion="Check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE.",
        ) from None
    with client:
        return _Creation(client, remote, path, content, message).run()


class _Creation:
    def __init__(
        self, client: httpx2.Client, remote: Remote, path: str, content: bytes, message: str
    ) -> None:
        self._client, self._remote, self._path = client, remote, remote.prefix + path
        self._body = {"message": message, "content": base64.b64encode(content).decode()}
        self._body |= {"branch": remote.branch} if remote.branch else {}
        self._blob = hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()
        self._unanswered = 0

    def run(self) -> Created:
        if self._existing_blob():
            raise self._exists()
        try:
            created = self._attempts()
        except KernelError as error:
            if not self._unanswered:
                raise
            raise OutcomeUnknown(
                f"GitHub did not confirm the commit of {self._path}, which may still land. {error.message}",
                suggestion="Call again with the same arguments: if it has landed, the repeat is refused.",
            ) from None
        if created is None:
            raise self._exists()
        return created

    def _attempts(self) -> Created | None:
        """None if someone else's file has the name."""
        deadline = time.monotonic() + RETRY_SECONDS
        for attempt in range(MAX_ATTEMPTS):
            current_call().progress(attempt, message=f"Committing to {self._remote.repo}")
            try:
                answer = self._put()
            except _NoAnswer:
                self._unanswered += 1
                if found := self._existing_blob():
                    return self._if_ours(found)
                if self._unanswered == MAX_UNANSWERED or time.monotonic() > deadline:
                    raise
            else:
                if answer.status == 201:
                    return Created(self._blob, answer.text("commit", "sha"))
                if answer.name_is_taken:
                    # A request that went unanswered may have landed since we looked.
                    return self._if_ours(self._existing_blob()) if self._unanswered else None
                if not answer.branch_moved:
                    raise refusal(answer, self._remote.repo, self._remote.branch)
            if time.monotonic() > deadline:
                break
            # Writers that collided must not retry at the same moment.
            time.sleep(random.uniform(0.5, 1) * min(0.1 * 2**attempt, 1))
        raise Conflict(
            f"Other commits kept moving the branch of {self._remote.repo} (409), so this one was not made.",
            suggestion="Call again.",
            retryable=True,
        )

    def _put(self) -> Answer:
        answer = self._request("PUT", json=self._body)
        if answer.status >= 500:
            raise _NoAnswer(refusal(answer, self._remote.repo, self._remote.branch).message)
        names_commit = answer.status == 201 and re.fullmatch(COMMIT_ID, answer.text("commit", "sha"))
        if answer.status < 300 and not names_commit:
            raise _NoAnswer(f"Its answer ({answer.status}) names no new commit.")
        return answer

    def _existing_blob(self) -> str | None:
        """What is at the path now: a file's blob id, or "folder". A 404 does not prove that the name is free."""
        answer = self._request("GET", params={"ref": self._remote.branch} if self._remote.branch else None)
        if answer.status == 404:
            return None
        if answer.status == 200 and (answer.text("sha") or isinstance(answer.data, list)):
            return answer.text("sha") or "folder"
        raise refusal(answer, self._remote.repo, self._remote.branch)

    def _if_ours(self, blob: str | None) -> Created | None:
        return Created(self._blob, None) if blob == self._blob else None

    def _exists(self) -> Conflict:
        return Conflict(
            f"This demo already exists in {self._remote.repo}, as {self._path}. Nothing was overwritten.",
            suggestion="Sync the vault to see it, and edit that file to change it.",
            file=self._path,
        )

    def _request(self, method: str, **options: Any) -> Answer:
        remote = self._remote
        url = f"{remote.api_url}/repos/{remote.repo}/contents/{quote(self._path, errors='surrogateescape')}"
        try:
            with self._client.stream(method, url, **options) as response:
                body = self._body_of(response)
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, httpx2.InvalidURL) as error:
            raise Unreachable(
                f"GitHub cannot be reached at {remote.api_url}: {remote.scrub(str(error)) or 'no connection'}.",
                suggestion="Check the network and GITHUB_API_URL, then call again.",
            ) from None
        except httpx2.TimeoutException:
            raise _NoAnswer(
                f"GitHub timed out: no answer within {remote.timeout:g} s.", suggestion="Call again."
            ) from None
        except httpx2.HTTPError as error:
            raise _NoAnswer(
                f"The connection to GitHub broke ({type(error).__name__}).", suggestion="Call again."
            ) from None
        try:
            data = json.loads(body)
        except (ValueError, RecursionError):
            data = None
        if isinstance(data, dict) and isinstance(data.get("message"), str):
            data["message"] = remote.scrub(data["message"])
        return Answer(response.status_code, response.headers, data)

    def _body_of(self, response: httpx2.Response) -> bytes:
        # The client's time-out is for each read, so it would never stop an answer that arrives slowly.
        deadline, body = time.monotonic() + self._remote.timeout, bytearray()
        for chunk in response.iter_bytes():
            body += chunk
            if time.monotonic() > deadline:
                raise httpx2.ReadTimeout("")
            if len(body) > MAX_ANSWER_BYTES:
                return b""
        return bytes(body)
