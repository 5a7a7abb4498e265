"""Lists the files of a pretend folder."""

import json

import click

FILES = {"notes.txt": 120, "photo.jpg": 48_000, "todo.md": 7}


def coloured(name: str, mode: str) -> str:
    return click.style(name, fg="green") if mode == "always" else name


@click.command()
@click.option("--sort", type=click.Choice(["name", "size"]), default="name", help="The order.")
@click.option("--colour", is_flag=False, flag_value="always", default="auto")
@click.option("--as-json", is_flag=True)
def ls(sort: str, colour: str, as_json: bool) -> None:
    names = sorted(FILES, key=FILES.get if sort == "size" else None)
    if as_json:
        click.echo(json.dumps(names))
        return
    for name in names:
        click.echo(coloured(name, colour))


ls(["--as-json"], standalone_mode=False)
ls(["--sort", "size", "--colour"], standalone_mode=False)
