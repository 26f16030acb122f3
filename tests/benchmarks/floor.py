"""The floor: a server on the MCP SDK that does nothing but echo."""

import anyio
import mcp_types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

ECHO = mcp_types.Tool(
    name="echo", input_schema={"type": "object", "properties": {"text": {"type": "string"}}}
)


async def list_tools(context, params):
    return mcp_types.ListToolsResult(tools=[ECHO])


async def call_tool(context, params):
    return mcp_types.CallToolResult(
        content=[mcp_types.TextContent(type="text", text=params.arguments["text"])]
    )


async def main():
    server = Server("floor", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    anyio.run(main)
