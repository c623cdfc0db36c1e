#!/usr/bin/env python3
"""Plans, applies, waits for and deletes a Widget through the HTTP API.

It needs Python 3.9 and nothing else. Run it with SETPOINT_HTTP_URL and SETPOINT_TOKEN set, as the env file of
`setpoint dev` does. To trust a private CA, name its file in SSL_CERT_FILE.
"""

from __future__ import annotations

import json
import os
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from http.client import HTTPException, HTTPResponse
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from urllib.request import Request, urlopen

Object = dict[str, Any]
ATTEMPTS = 10


class APIError(Exception):
    """An error from the API. Its reason is a word such as NOT_FOUND."""

    def __init__(self, error: Object) -> None:
        super().__init__(error["message"])
        self.reason: str = error["reason"]
        self.retryable: bool = error["retryable"]


class Client:
    def __init__(self, url: str, token: str) -> None:
        self.url = url
        self.token = token

    def plan(self, resources: list[Object]) -> list[Object]:
        """Returns the steps that an apply would take."""
        return list(self.call("POST", "/v1/plan", {"resources": resources})["steps"])

    def apply(self, resources: list[Object]) -> list[Object]:
        """Returns a result for each resource."""
        return list(self.call("POST", "/v1/apply", {"resources": resources, "requestId": str(uuid.uuid4())})["results"])

    def delete(self, resource: Object) -> None:
        meta = resource["metadata"]
        query = urlencode({"uid": meta["uid"], "requestId": str(uuid.uuid4())})
        self.call("DELETE", f"{collection(resource)}/{quote(meta['name'])}?{query}")

    def wait(self, resource: Object, done: Callable[[Object | None], bool], seconds: float = 60) -> Object | None:
        """Returns a stored resource, or None for one that is gone, as soon as done accepts it."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            try:
                for state in self.states(resource):
                    if done(state):
                        return state
                    if time.monotonic() > deadline:
                        break
            except (APIError, OSError, HTTPException) as error:
                if not worth_retrying(error):
                    raise
                time.sleep(1)
        raise TimeoutError(f"gave up waiting for {resource['metadata']['name']} after {seconds} s")

    def states(self, resource: Object) -> Iterator[Object | None]:
        """Yields a resource now, and again after each line of a watch. The list's cursor leaves no gap."""
        meta = resource["metadata"]
        path = f"{collection(resource)}?{urlencode({'fieldSelector': 'metadata.name=' + meta['name']})}"
        listed = self.call("GET", path)
        state = next((r for r in listed["items"] if r["metadata"]["uid"] == meta["uid"]), None)
        yield state
        with self.open("GET", f"{path}&{urlencode({'watch': 'true', 'cursor': listed['cursor']})}") as stream:
            for line in map(json.loads, stream):
                if "error" in line:
                    raise APIError(line["error"])
                for change in line["changes"]:
                    if change["resource"]["metadata"]["uid"] == meta["uid"]:
                        state = None if change["type"] == "CHANGE_TYPE_DELETED" else change["resource"]
                yield state

    def call(self, method: str, path: str, body: Object | None = None) -> Object:
        """Sends a request until it is answered. That is safe for a write that has a requestId."""
        attempt = 1
        while True:
            try:
                with self.open(method, path, body, retry=attempt > 1) as response:
                    return dict(json.load(response))
            except (APIError, OSError, HTTPException) as error:
                if attempt == ATTEMPTS or not worth_retrying(error):
                    raise
            attempt += 1
            time.sleep(1)

    def open(self, method: str, path: str, body: Object | None = None, retry: bool = False) -> HTTPResponse:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        if retry:
            headers["Setpoint-Retry"] = "true"
        data = None if body is None else json.dumps(body).encode()
        try:
            response: HTTPResponse = urlopen(Request(self.url + path, data, headers, method=method), timeout=60)
        except HTTPError as error:
            if error.headers.get_content_type() != "application/json":
                raise  # It comes from a proxy.
            raise APIError(json.load(error)["error"]) from None
        return response


def worth_retrying(error: Exception) -> bool:
    return not isinstance(error, APIError) or error.retryable or error.reason == "CURSOR_EXPIRED"


def collection(resource: Object) -> str:
    """Returns the path of the resources that have the kind and the namespace of a stored one."""
    group = resource["apiVersion"].rpartition("/")[0] or "core"
    namespace = resource["metadata"].get("namespace")
    return f"/v1{'/namespaces/' + namespace if namespace else ''}/{resource['kind'].lower()}.{group}"


def is_ready(resource: Object | None) -> bool:
    """Says whether the latest edit has taken effect. An earlier generation's Ready does not count."""
    if resource is None:
        raise LookupError("the resource has been deleted")
    generation = resource["metadata"]["generation"]
    return any(
        c["type"] == "Ready" and c["status"] == "True" and c.get("observedGeneration") == generation
        for c in resource.get("status", {}).get("conditions", [])
    )


def main() -> None:
    client = Client(os.environ["SETPOINT_HTTP_URL"], os.environ["SETPOINT_TOKEN"])
    widget = {
        "apiVersion": "sim.setpoint.dev/v1",
        "kind": "Widget",
        "metadata": {"name": "from-python"},
        "spec": {"forProvider": {"data": {"serial": 9007199254740993}}},
    }
    print("plan:", client.plan([widget])[0]["action"])
    result = client.apply([widget])[0]
    print("apply:", result["outcome"])
    ready = client.wait(result["resource"], is_ready)
    print("ready:", ready and ready["status"]["atProvider"]["data"])
    print("plan:", client.plan([widget])[0]["action"])
    client.delete(result["resource"])
    client.wait(result["resource"], lambda state: state is None)
    print("deleted")


if __name__ == "__main__":
    try:
        main()
    except APIError as error:
        sys.exit(f"{error.reason}: {error}")
