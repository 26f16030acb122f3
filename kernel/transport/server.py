"""The host behind the SDK's low-level server, the same for both transports and both protocol eras."""

import asyncio
import base64
import concurrent.futures
import threading
from collections.abc import Callable, Coroutine
from typing import Any

import importlib_metadata
import mcp_types as types
from mcp import MCPError
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from kernel.errors import Cancelled, Internal, NotFound
from kernel.pipeline.calls import Caller, Channel
from kernel.pipeline.host import Host
from kernel.pipeline.replies import Embedded, Media, Part, Reply

OPEN_TIMEOUT_SECONDS = 45
_THREADS = 64
Request = ServerRequestContext[Any, Any]
Work = Callable[[Channel], Reply]
Report = Callable[[float, float | None, str | None], None]


class McpAdapter:
    """Answers the SDK's requests. A transport that knows its callers overrides `identify` and `bridge`."""

    def __init__(self, host: Host) -> None:
        self.host = host
        self.on_accepted: Callable[[Request], None] = lambda _: None
        """Told of each request to list or call tools that has passed the SDK's checks."""
        # Writers wait for locks. With one pool, enough of them would leave no thread for a search.
        self._readers = concurrent.futures.ThreadPoolExecutor(_THREADS, "read")
        self._writers = concurrent.futures.ThreadPoolExecutor(_THREADS, "write")
        self._running: set[concurrent.futures.Future[Reply]] = set()
        self.server: Server[Any] = Server(
            "kernel",
            version=importlib_metadata.version("mcp-kernel"),
            instructions=host.instructions(),
            get_tool_input_schema=lambda _: None,  # no tool mirrors arguments in headers
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_list_prompts=self._list_prompts,
            on_get_prompt=self._get_prompt,
            on_list_resources=self._list_resources,
            on_list_resource_templates=self._list_templates,
            on_read_resource=self._read_resource,
            on_completion=self._complete,
        )

    def identify(self, request: Request | None) -> Caller | None:
        return None

    def bridge(self, request: Request | None, report: Report | None) -> "CallBridge":
        return CallBridge(asyncio.get_running_loop(), self.identify(request), client_name(request), report)

    def start(self, work: Work, bridge: "CallBridge", tool: str = "") -> concurrent.futures.Future[Reply]:
        """Run `work` in a thread. Any thread may call this."""
        threads = self._writers if self.host.is_write(tool) else self._readers
        future = threads.submit(work, bridge.channel())
        self._running.add(future)
        future.add_done_callback(self._running.discard)
        return future

    async def perform(self, work: Work, request: Request | None = None, tool: str = "") -> Reply:
        """Run `work` in a thread, with its progress and its cancellation tied to the request."""
        progress = _Progress(request) if request and "progress_token" in (request.meta or {}) else None
        bridge = self.bridge(request, progress.send if progress else None)
        try:
            reply = await asyncio.wrap_future(self.start(work, bridge, tool))
            if progress:
                await progress.flush()
        except asyncio.CancelledError:
            bridge.cancel()
            raise
        return reply

    async def drain(self, seconds: float) -> None:
        """Let cancelled calls reach a safe place to stop."""
        if running := list(self._running):
            await asyncio.wait([asyncio.wrap_future(each) for each in running], timeout=seconds)

    async def _list_tools(self, request: Request, _: object) -> types.ListToolsResult:
        self.on_accepted(request)
        definitions = self.host.list_tools(self.identify(request))
        return types.ListToolsResult(tools=[types.Tool.model_validate(each) for each in definitions])

    async def _call_tool(self, request: Request, params: types.CallToolRequestParams) -> types.CallToolResult:
        self.on_accepted(request)
        name, arguments = params.name, params.arguments or {}
        reply = await self.perform(lambda channel: self.host.call(name, arguments, channel), request, name)
        return types.CallToolResult(
            content=[content_block(part) for part in reply.parts], is_error=bool(reply.error)
        )

    async def _list_prompts(self, _: Request, __: object) -> types.ListPromptsResult:
        prompts = []
        for name, registered in self.host.registry.prompts.items():
            arguments = [
                types.PromptArgument(
                    name=each.name, description=each.schema.get("description"), required=each.required
                )
                for each in registered.item.signature.parameters.values()
            ]
            prompts.append(
                types.Prompt(name=name, description=registered.item.description, arguments=arguments)
            )
        return types.ListPromptsResult(prompts=prompts)

    async def _get_prompt(
        self, request: Request, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        # A form sends an empty string for each optional field that was left blank.
        name, arguments = (
            params.name,
            {key: value for key, value in (params.arguments or {}).items() if value},
        )
        reply = _accepted(await self.perform(lambda c: self.host.get_prompt(name, arguments, c), request))
        parts = (reply.text,) if all(isinstance(part, str) for part in reply.parts) else reply.parts
        return types.GetPromptResult(
            messages=[types.PromptMessage(role="user", content=content_block(p)) for p in parts]
        )

    def _resources(self, templates: bool) -> list[dict[str, str]]:
        items = [
            registered.item
            for registered in self.host.registry.resources.values()
            if registered.item.is_template == templates
        ]
        key = "uriTemplate" if templates else "uri"
        return [
            {key: i.uri, "name": i.name, "description": i.description, "mimeType": i.mime_type} for i in items
        ]

    async def _list_resources(self, _: Request, __: object) -> types.ListResourcesResult:
        return types.ListResourcesResult.model_validate({"resources": self._resources(templates=False)})

    async def _list_templates(self, _: Request, __: object) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult.model_validate(
            {"resourceTemplates": self._resources(templates=True)}
        )

    async def _read_resource(
        self, request: Request, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        uri = params.uri
        reply = _accepted(await self.perform(lambda c: self.host.read_resource(uri, c), request), uri)
        mime_type = self.host.find_resource(uri)[0].item.mime_type
        contents = []
        for index, part in enumerate(reply.parts):
            if isinstance(part, str):
                part = Embedded(uri, part, "text/plain" if index else mime_type)
            contents.append(
                _contents(Embedded(uri, part.data, part.mime_type) if isinstance(part, Media) else part)
            )
        return types.ReadResourceResult(contents=contents)

    async def _complete(self, request: Request, params: types.CompleteRequestParams) -> types.CompleteResult:
        target = params.ref.name if isinstance(params.ref, types.PromptReference) else params.ref.uri
        name, typed = params.argument.name, params.argument.value
        reply = await self.perform(lambda c: self.host.complete(target, name, typed, c), request)
        values = _accepted(reply).data
        return types.CompleteResult(
            completion=types.Completion(values=values[:100], has_more=len(values) > 100)
        )


class _Progress:
    def __init__(self, request: Request) -> None:
        self._session, self._loop = request.session, asyncio.get_running_loop()
        self._sending: concurrent.futures.Future[None] | None = None

    def send(self, done: float, total: float | None, message: str | None) -> None:
        sending = self._session.report_progress(done, total, message)
        self._sending = asyncio.run_coroutine_threadsafe(sending, self._loop)

    async def flush(self) -> None:
        if self._sending:
            await asyncio.wait([asyncio.wrap_future(self._sending)])


class CallBridge:
    """Joins one call's thread to the event loop and to its client."""

    def __init__(
        self, loop: asyncio.AbstractEventLoop, caller: Caller | None, client: str, report: Report | None
    ) -> None:
        self.caller, self.client, self.cancelled = caller, client, threading.Event()
        self._loop, self._send = loop, report
        self._awaited: concurrent.futures.Future[Any] | None = None
        self._sent = -1.0
        self._sent_at = 0.0

    def channel(self) -> Channel:
        return Channel(
            self.caller, self.report, self.cancelled, self.run_async, OPEN_TIMEOUT_SECONDS, self.client
        )

    def report(self, done: float, total: float | None, message: str | None) -> None:
        now = self._loop.time()
        if self._send is None or (now - self._sent_at < 0.02 and done != total):
            return
        if done <= self._sent:  # the protocol demands that progress rises, even across the phases of a call
            done, total = self._sent + 0.001, None
        self._sent, self._sent_at = done, now
        self._send(done, total, message and message.encode(errors="backslashreplace").decode())

    def run_async(self, work: Coroutine[Any, Any, Any]) -> Any:
        self._awaited = asyncio.run_coroutine_threadsafe(_contained(work), self._loop)
        if self.cancelled.is_set():
            self._awaited.cancel()
        try:
            return self._awaited.result()
        except concurrent.futures.CancelledError:
            raise Cancelled("The call was cancelled.") from None

    def cancel(self) -> None:
        self.cancelled.set()
        if self._awaited:
            self._awaited.cancel()


def client_name(request: Request | None) -> str:
    params = request.session.client_params if request else None
    return params.client_info.name if params else ""


async def _contained(work: Coroutine[Any, Any, Any]) -> Any:
    try:
        return await work
    except SystemExit as error:  # asyncio would stop the whole loop for it
        raise RuntimeError("the tool called sys.exit") from error


def _accepted(reply: Reply, uri: str | None = None) -> Reply:
    """Prompts and resources have no isError, so their refusals are protocol errors with the same data."""
    if error := reply.error:
        code = (
            types.INTERNAL_ERROR if isinstance(error, Internal) or error.retryable else types.INVALID_PARAMS
        )
        raise MCPError(
            code, str(error), reply.data | ({"uri": uri} if uri and isinstance(error, NotFound) else {})
        )
    return reply


def content_block(part: Part) -> types.ContentBlock:
    if isinstance(part, str):
        return types.TextContent(text=part)
    if isinstance(part, Embedded):
        return types.EmbeddedResource(resource=_contents(part))
    kind = types.AudioContent if part.mime_type.startswith("audio/") else types.ImageContent
    return kind(data=base64.b64encode(part.data).decode(), mime_type=part.mime_type)


def _contents(part: Embedded) -> types.TextResourceContents | types.BlobResourceContents:
    if isinstance(part.content, str):
        return types.TextResourceContents(uri=part.uri, text=part.content, mime_type=part.mime_type)
    blob = base64.b64encode(part.content).decode()
    return types.BlobResourceContents(uri=part.uri, blob=blob, mime_type=part.mime_type)
