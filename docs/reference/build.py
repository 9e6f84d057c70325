"""Writes the pages beside this file from the code's own descriptions. `make reference` runs it."""

import argparse
import ast
import contextlib
import functools
import importlib
import inspect
import itertools
import json
import pkgutil
import re
import sys
import types
from pathlib import Path
from unittest import mock

import msgspec

from kheperad import api
from kheperad.api.driver import Turret
from kheperad.daemon.config import Config
from kheperad.evolve.experiment import Experiment
from kheperad.host.command_line import Parser

MADE = "`make reference` makes this page from the code."
COMMANDS = {
    "kheperad.daemon.main": [[]],
    "kheperad.cli.ctl": [[]],
    "kheperad.cli.evolving.main": [[]],
    "kheperad.virtual.main": [[]],
    "kheperad_kv.main": [[], ["check"]],  # its first word decides which parser it builds
}
NETWORKS = {
    "snn": "kheperad_snn.network:Parameters",
    "mlp": "kheperad_neural.mlp:Parameters",
    "ctrnn": "kheperad_neural.ctrnn:Parameters",
}
MODULES = ["kheperad.api", "kheperad.evolve", "kheperad.client", "kheperad.runner", "kheperad.batch"]


def table(heads, rows):
    """The last column is the description, which every row must have."""
    for row in rows:
        if not row[-1]:
            raise ValueError(f"{row[0]} has no description: give it a docstring, or a `help`.")
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in [heads, *rows]]
    return "\n".join([lines[0], "|---" * len(heads) + "|", *lines[1:]]) if rows else ""


def page(*parts):
    return "\n\n".join(filter(None, parts)) + "\n"


def summary(text):
    return " ".join(inspect.cleandoc(text or "").split("\n\n")[0].split())


def sentence(text):
    return text and text[0].upper() + text[1:] + "." * (not text.endswith("."))


def parser_of(module, words):
    """The parser that a command would run."""
    running = mock.patch.object(Parser, "run", autospec=True, side_effect=SystemExit)
    with running as run, mock.patch.object(sys, "argv", ["", *words]), contextlib.suppress(SystemExit):
        importlib.import_module(module).main()
    return run.call_args.args[0]


def spelling(action):
    value = action.metavar or "|".join(map(str, action.choices or [action.dest.upper()]))
    value = {0: "", "+": f"{value}...", "*": f"[{value}...]", "?": f"[{value}]"}.get(action.nargs, value)
    return f"{', '.join(action.option_strings)} {value}".strip()


def command(parser, name, depth=2, inherited=("help", "version", "json")):
    """A command's section, and those of its subcommands. Each flag stands where it first applies."""
    rows, subcommands = [], {}
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            subcommands = action.choices
        elif action.dest not in inherited:
            needed = " (required)" * (action.required and bool(action.option_strings))
            rows.append([f"`{spelling(action)}`{needed}", (action.help or "") % vars(action)])
    if parser.description:
        yield from (f"{'#' * depth} {name}", sentence(parser.description), table(["Argument", "Meaning"], rows))
    for word, subparser in subcommands.items():
        yield from command(subparser, f"{name} {word}", 3, (*inherited, *(a.dest for a in parser._actions)))


def commands():
    parsers = [parser_of(module, words) for module, ways in COMMANDS.items() for words in ways]
    every = "Every command takes `--help` and `--version`. With `--json` it prints one JSON document in place of text."
    return page("# Commands", f"{every} {MADE}", *(part for p in parsers for part in command(p, p.prog)))


@functools.cache
def notes(owner):
    """The strings that follow the assignments of a class or module. Python itself does not keep them."""
    body = ast.parse(inspect.getsource(owner)).body
    body = body[0].body if inspect.isclass(owner) else body
    return {
        ast.unparse(first.target if isinstance(first, ast.AnnAssign) else first.targets[0]): summary(second.value.value)
        for first, second in itertools.pairwise(body)
        if isinstance(first, ast.AnnAssign | ast.Assign)
        and isinstance(second, ast.Expr)
        and isinstance(second.value, ast.Constant)
    }


def note(struct, name):
    ours = [kind for kind in struct.__mro__ if kind.__module__.startswith("kheperad")]
    return next((notes(kind)[name] for kind in ours if name in notes(kind)), "")


def default(field):
    if field.required:
        return "required"
    value = field.default_factory() if field.default is msgspec.NODEFAULT else field.default
    if value is None or isinstance(value, msgspec.Struct):
        return ""
    return f"`{json.dumps(round(value, 5) if isinstance(value, float) else value)}`"


def keys(heading, struct, leave_out=()):
    fields = [field for field in msgspec.structs.fields(struct) if field.name not in leave_out]
    rows = [[f"`{field.encode_name}`", default(field), note(struct, field.name)] for field in fields]
    return page(heading, summary(struct.__doc__), table(["Key", "Default", "Meaning"], rows)).strip()


def settings():
    tables = {field.name: field.type for field in msgspec.structs.fields(Experiment)}
    task = tables.pop("task").__args__[0]
    del tables["controller"]
    tables["physics.proximity"] = api.Ring
    things = [api.Wall, api.Box, api.Post, api.Lamp, api.Patch, api.Line, api.Start]
    networks = {plugin: pkgutil.resolve_name(name) for plugin, name in NETWORKS.items()}
    return page(
        "# Settings",
        f"An unknown key is an error. {MADE}",
        keys("## The daemon", Config),
        keys("### A camera of your own", Turret),
        "## An experiment",
        "These are the tables of an [experiment's file](../evolving.md#your-own-experiment). "
        "`--set TABLE.KEY=VALUE` changes one key. A preset has values of its own in place of these defaults.",
        keys("### [task]", task, leave_out=("sha256", "folder")),  # a run fills these in
        *(keys(f'### [controller] with plugin = "{plugin}"', struct) for plugin, struct in networks.items()),
        *(keys(f"### [{name}]", tables[name]) for name in sorted(tables)),
        "## Things in an arena",
        *(keys(f"### {thing.__name__}", thing) for thing in things),
    )


def call(name, function):
    """Its signature, without types."""
    signature = inspect.signature(function)
    plain = [p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"]
    return name + re.sub(r"<function .*?0x\w+>|<built-in .*?>", "...", str(inspect.Signature(plain)))


def public_name(module, name):
    value = getattr(module, name)
    value = inspect.unwrap(getattr(value, "py_func", value))
    if isinstance(value, type | types.FunctionType) and value.__module__.startswith("kheperad"):
        source = Path(inspect.getfile(value)).relative_to(Path(api.__file__).parents[2])
        return [
            f"[`{call(name, value) if inspect.isfunction(value) else name}`](../../{source})",
            summary(value.__doc__),
        ]
    homes = [home for key, home in sorted(sys.modules.items()) if key.startswith("kheperad.") and name in vars(home)]
    return [f"`{name}`", next((notes(home)[name] for home in homes if name in notes(home)), "")]


def python():
    parts = ["# Python names", f"These names are public. Each links to its source, which has its members. {MADE}"]
    for module in map(importlib.import_module, MODULES):
        rows = [public_name(module, name) for name in sorted(module.__all__, key=str.lower)]
        parts += [f"## {module.__name__}", summary(module.__doc__), table(["Name", "Meaning"], rows)]
    return page(*parts)


PAGES = {"commands.md": commands, "settings.md": settings, "python.md": python}

if __name__ == "__main__":
    for file, build in PAGES.items():
        Path(__file__).with_name(file).write_text(build())
