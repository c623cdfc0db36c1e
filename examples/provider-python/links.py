"""An example provider, written from provider.proto alone.

It keeps symbolic links in the folder that its ProviderConfig names, and changes
nothing else. docs/guides/providers.md says how to generate its gRPC code and run it.
"""

import argparse
import hmac
import json
import os
import signal
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from setpoint.provider.v1 import provider_pb2 as pb
from setpoint.provider.v1 import provider_pb2_grpc

KEEP_RESULTS_SECONDS = 600


def schema(field: str, description: str, pattern: str) -> str:
    """Returns the schema of an object with one string."""
    properties = {field: {"type": "string", "description": description, "pattern": pattern}}
    return json.dumps({"type": "object", "additionalProperties": False, "required": [field], "properties": properties})


LINK_SCHEMA = schema("to", "The path that the link leads to.", ".")
DESCRIPTION = pb.DescribeResponse(
    version="1",
    config_schema=schema("folder", "The absolute path of a folder that exists.", "^/"),
    kinds=[
        pb.Kind(
            api_version="links.example.com/v1",
            kind="Link",
            description="A symbolic link, named by the resource's name or external name.",
            for_provider_schema=LINK_SCHEMA,
            at_provider_schema=LINK_SCHEMA,
            traits=pb.Traits(found_by=pb.FOUND_BY_NAME, max_external_name_bytes=255),
        )
    ],
)

# Each write below is one atomic system call, so any of these errors means that nothing was written.
REFUSALS = (OSError, ValueError)


def open_folder(scope: pb.Scope) -> Path:
    """Returns the target. Two spellings of one folder must be one target."""
    return Path(json.loads(scope.config)["folder"]).resolve(strict=True)


def locate(folder: Path, resource: pb.Resource) -> Path:
    name = resource.external_name
    if name in ("", ".", "..") or "/" in name:
        raise ValueError(f"{name!r} is not the name of a file; choose an external name without a slash")
    return folder / name


def destination(path: Path) -> str | None:
    """Returns where a link leads, or None if nothing has its name. Anything but a link is an error."""
    try:
        return os.readlink(path)
    except FileNotFoundError:  # No other error proves absence.
        return None
    except OSError as error:
        raise ValueError(f"read {path} as a symbolic link: {error.strerror}; move it away") from error


def observe(folder: Path, resource: pb.Resource) -> pb.Observation:
    seen = pb.Observation(target=str(folder))
    # During a delete or a plan, even a required field may be missing.
    wanted = json.loads(resource.for_provider).get("to")
    if (found := destination(locate(folder, resource))) is not None:
        seen.exists, seen.at_provider = True, json.dumps({"to": found})
        if wanted not in (None, found):
            seen.differences.add(path="to", desired=json.dumps(wanted), observed=json.dumps(found))
    return seen


def create(path: Path, resource: pb.Resource) -> None:
    path.symlink_to(json.loads(resource.for_provider)["to"])  # It fails on a name that is taken.


def update(path: Path, resource: pb.Resource) -> None:
    if destination(path) is None:
        raise ValueError(f"update {path}: it has gone")
    # A rename leaves no moment without the link.
    spare = path.with_name(f".{uuid.uuid4()}")
    create(spare, resource)
    try:
        spare.replace(path)
    except OSError:
        spare.unlink()
        raise


def delete(path: Path, _: pb.Resource) -> None:
    if destination(path) is not None:
        path.unlink(missing_ok=True)


def refusal(error: Exception) -> pb.Error:
    refused = pb.Error(message=str(error))
    setattr(refused, "class", pb.ERROR_CLASS_RETRY)  # The field's name is a keyword.
    return refused


Write = Callable[[Path, pb.Resource], None]


class Links(provider_pb2_grpc.ProviderServiceServicer):
    def __init__(self, token: str) -> None:
        self.header = f"Bearer {token}".encode()
        # Writes are quick, so one lock keeps them apart and none answers "running".
        self.lock = threading.Lock()
        # By operation id, oldest first: the deadline and the result.
        self.results: dict[str, tuple[float, pb.Operation]] = {}

    def authorize(self, context: grpc.ServicerContext) -> None:
        presented = str(dict(context.invocation_metadata()).get("authorization", ""))
        if not hmac.compare_digest(presented.encode(), self.header):
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "the provider token is missing or wrong")

    def Describe(self, request: pb.DescribeRequest, context: grpc.ServicerContext) -> pb.DescribeResponse:
        self.authorize(context)
        return DESCRIPTION

    def Observe(self, request: pb.ObserveRequest, context: grpc.ServicerContext) -> Iterator[pb.ObserveResponse]:
        self.authorize(context)
        for index, resource in enumerate(request.resources):
            try:
                result = pb.ObserveResult(index=index, observation=observe(open_folder(request.scope), resource))
            except REFUSALS as error:  # One item's error must not fail the others.
                result = pb.ObserveResult(index=index, error=refusal(error))
            yield pb.ObserveResponse(results=[result])

    def Create(self, request: pb.CreateRequest, context: grpc.ServicerContext) -> Iterator[pb.CreateResponse]:
        self.authorize(context)
        yield pb.CreateResponse(results=self.mutate(create, request.scope, request.mutations))

    def Update(self, request: pb.UpdateRequest, context: grpc.ServicerContext) -> Iterator[pb.UpdateResponse]:
        self.authorize(context)
        yield pb.UpdateResponse(results=self.mutate(update, request.scope, request.mutations))

    def Delete(self, request: pb.DeleteRequest, context: grpc.ServicerContext) -> Iterator[pb.DeleteResponse]:
        self.authorize(context)
        yield pb.DeleteResponse(results=self.mutate(delete, request.scope, request.mutations))

    def GetOperation(self, request: pb.GetOperationRequest, context: grpc.ServicerContext) -> pb.GetOperationResponse:
        self.authorize(context)
        with self.lock:
            known = self.results.get(request.operation_id)
        return pb.GetOperationResponse(operation=known[1] if known else None)

    def mutate(self, write: Write, scope: pb.Scope, mutations: Iterable[pb.Mutation]) -> Iterator[pb.MutationResult]:
        for index, mutation in enumerate(mutations):
            with self.lock:
                self.forget_old()
                if mutation.operation_id not in self.results:  # A repeat must not write again.
                    deadline = mutation.deadline.ToNanoseconds() / 1e9
                    self.results[mutation.operation_id] = deadline, attempt(write, scope, mutation, deadline)
                _, operation = self.results[mutation.operation_id]
            yield pb.MutationResult(index=index, operation=operation)

    def forget_old(self) -> None:
        """Drops results whose deadline has long passed, since a repeat of those is refused anyway."""
        while self.results:
            oldest = next(iter(self.results))
            if time.time() < self.results[oldest][0] + KEEP_RESULTS_SECONDS:
                return
            del self.results[oldest]


def attempt(write: Write, scope: pb.Scope, mutation: pb.Mutation, deadline: float) -> pb.Operation:
    try:
        folder = open_folder(scope)
        if str(folder) != mutation.target:
            raise ValueError(f"the folder is {folder}, and {mutation.target} was observed; nothing was written")
        if time.time() >= deadline:
            raise ValueError("the deadline passed before the write could start")
        write(locate(folder, mutation.resource), mutation.resource)
    except REFUSALS as error:
        return pb.Operation(error=refusal(error))
    return pb.Operation(done=pb.Done())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, required=True, help="the port on 127.0.0.1 that workers call")
    port = parser.parse_args().port
    if not (token := os.environ.get("SETPOINT_PROVIDER_TOKEN")):
        sys.exit("set SETPOINT_PROVIDER_TOKEN to the token that workers present")

    options = [
        ("grpc.max_receive_message_length", 128 << 20),
        ("grpc.http2.min_ping_interval_without_data_ms", 5000),  # Workers ping every 10 s.
        ("grpc.so_reuseport", 0),  # A port that is taken must be an error.
    ]
    server = grpc.server(ThreadPoolExecutor(), options=options)
    provider_pb2_grpc.add_ProviderServiceServicer_to_server(Links(token), server)
    port = server.add_insecure_port(f"127.0.0.1:{port}")
    for stop in signal.SIGINT, signal.SIGTERM:
        signal.signal(stop, lambda *_: server.stop(grace=10))
    server.start()
    print(f"listening on 127.0.0.1:{port}", file=sys.stderr)
    server.wait_for_termination()


if __name__ == "__main__":
    main()
