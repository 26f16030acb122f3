"""The tools, prompts and resources that the official MCP conformance suite calls by name."""

import io
import time
import wave
import zlib
from typing import Annotated

from kernel import Complete, Embedded, KernelError, Media, current_call, hookimpl, prompt, resource, tool


def one_pixel():
    def chunk(kind, data):
        return len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)

    header = chunk(b"IHDR", (1).to_bytes(4) * 2 + bytes([8, 2, 0, 0, 0]))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(b"\0\xff\0\0")) + chunk(b"IEND", b"")


IMAGE = Media(one_pixel(), "image/png")


@tool(tier="read")
def test_simple_text(_):
    """Text."""
    return "This is a simple text response for testing."


@tool(tier="read")
def test_image_content(_):
    """An image."""
    return IMAGE


@tool(tier="read")
def test_audio_content(_):
    """A sound."""
    sound = io.BytesIO()
    with wave.open(sound, "wb") as writer:
        writer.setparams((1, 2, 8000, 0, "NONE", ""))
        writer.writeframes(bytes(16))
    return Media(sound.getvalue(), "audio/wav")


@tool(tier="read")
def test_embedded_resource(_):
    """An embedded resource."""
    return Embedded("test://embedded-resource", "Embedded text.")


@tool(tier="read")
def test_multiple_content_types(_):
    """Text, an image and a resource."""
    return "Three parts:", IMAGE, Embedded("test://mixed-content-resource", "{}", "application/json")


@tool(tier="read")
def test_error_handling(_):
    """A refusal."""
    raise KernelError("This tool always refuses.")


@tool(tier="read")
def test_tool_with_progress(_):
    """Progress."""
    for done in (0, 50, 100):
        current_call().progress(done, 100)
        time.sleep(0.05)
    return "Done."


@prompt()
def test_simple_prompt(_):
    """No arguments."""
    return "This is a simple prompt for testing."


@prompt()
def test_prompt_with_arguments(_, arg1: Annotated[str, Complete(lambda _, typed: [f"{typed}is"])], arg2: str):
    """Two arguments."""
    return f"Prompt with arguments: arg1='{arg1}', arg2='{arg2}'"


@prompt()
def test_prompt_with_embedded_resource(_, resourceUri: str):
    """An embedded resource."""
    return Embedded(resourceUri, "Embedded text."), "Read the resource above."


@prompt()
def test_prompt_with_image(_):
    """An image."""
    return IMAGE, "Describe the image above."


@resource("test://static-text", mime_type="text/plain")
def static_text(_):
    """Text."""
    return "Static text."


@resource("test://static-binary", mime_type="image/png")
def static_binary(_):
    """Bytes."""
    return IMAGE.data


@resource("test://template/{id}/data")
def template_data(_, id: str):
    """A template."""
    return {"id": id, "templateTest": True, "data": f"Data for ID: {id}"}


@hookimpl
def kernel_tools():
    return [
        test_simple_text,
        test_image_content,
        test_audio_content,
        test_embedded_resource,
        test_multiple_content_types,
        test_error_handling,
        test_tool_with_progress,
    ]


@hookimpl
def kernel_prompts():
    return [
        test_simple_prompt,
        test_prompt_with_arguments,
        test_prompt_with_embedded_resource,
        test_prompt_with_image,
    ]


@hookimpl
def kernel_resources():
    return [static_text, static_binary, template_data]
