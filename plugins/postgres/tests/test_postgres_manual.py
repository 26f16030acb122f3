"""The manual's commands, as written but for their ports, and a real MCP client through nginx."""

import asyncio
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from postgres_cluster import find_programs, free_port
from postgres_support import files_in

from kernel_support import CHECKOUT, Place, wait_for


def commands():
    text = (CHECKOUT / "docs/packs/postgres.md").read_text("utf-8")
    ports = {port: str(free_port()) for port in ("5544", "8700", "8701", "8702")}
    text = re.sub("|".join(ports), lambda found: ports[found[0]], text)
    return *re.findall(r"^```bash\n(.*?)^```", text, re.DOTALL | re.MULTILINE), ports["8700"]


def search_path(folder):
    """The manual is for an ordinary user. As root, PostgreSQL's programs are run as its own."""
    for name in ("initdb", "pg_ctl") if os.geteuid() == 0 else ():
        (folder / name).write_text(
            f'#!/bin/sh\nexec /usr/sbin/runuser -u postgres -- {find_programs() / name} "$@"\n'
        )
        (folder / name).chmod(0o755)
    return os.pathsep.join([str(folder), str(Path(sys.executable).parent), os.environ["PATH"]])


async def write_and_read(url, token, mode):
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=120)
    async with http, Client(streamable_http_client(url, http_client=http), mode=mode) as client:
        for turn in range(3):
            note = {"kb_name": "team", "entry_type": "note", "title": f"{mode} {turn}", "body": "Shared."}
            made = json.loads((await client.call_tool("kb_create", note)).content[0].text)
            read = await client.call_tool("kb_get", {"kb_name": "team", "entry_id": made["entry_id"]})
            assert "Shared." in read.content[0].text


@pytest.mark.slow
@pytest.mark.usefixtures("cluster")
@pytest.mark.skipif(
    not (Path("/usr/sbin/nginx").exists() or os.environ.get("TESTS_NEED_POSTGRES")),
    reason="nginx is not installed",
)
def test_the_manuals_two_replicas_behind_nginx_read_each_others_writes(tmp_path):
    start, stop, port = commands()
    env = Place(tmp_path).environment({"PATH": f"{search_path(tmp_path)}:{find_programs()}"})
    with tempfile.TemporaryDirectory() as scratch, (tmp_path / "output").open("w") as output:
        (folder := Path(scratch)).chmod(0o777)

        def run(*script):
            ended = subprocess.run(
                ["bash", *script], cwd=folder, env=env, stdout=output, stderr=output, timeout=300, check=False
            )
            assert ended.returncode == 0, (tmp_path / "output").read_text()

        try:
            run("-ec", start)
            for mode in ("legacy", "auto"):
                asyncio.run(
                    write_and_read(
                        f"http://127.0.0.1:{port}/mcp", (folder / "token").read_text().strip(), mode
                    )
                )
            wait_for(lambda: files_in(folder / "one" / "kb") == files_in(folder / "two" / "kb"))
            assert all('"tool":"kb_' in (folder / name).read_text() for name in ("one.log", "two.log"))
        finally:
            run("-c", stop)
            servers = [Path("/proc", each.read_text().strip(), "cwd") for each in folder.glob("*.pid")]
            wait_for(lambda: not any(each.exists() for each in servers))
