"""Open the user's browser."""

import threading
import webbrowser

import click


def open_in_browser(address: str) -> None:
    """In a thread, because a browser that runs in the terminal does not return until it is closed."""

    def run() -> None:
        if not webbrowser.open(address):
            click.echo("No browser could be started. Open the address above.", err=True)

    threading.Thread(target=run, daemon=True).start()
