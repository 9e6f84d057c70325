"""The manual's worked examples, installed as a stranger's packages would be.

An example is the code blocks of a page that are named after files in one folder: ```python NAME/module.py, and
```toml NAME/pyproject.toml with its entry points.
"""

import os
import re
import tomllib

from tests.rig import ROOT


def blocks(page):
    """The language, file name and text of each code block."""
    return re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def example(page, package):
    """The text of each of its files, by name. `page` is a name in docs/."""
    named = [(name.partition("/"), text) for _, name, text in blocks(ROOT / "docs" / page)]
    return {file: text for (folder, _, file), text in named if folder == package}


def install(rig, page, package):
    """For every process that `rig` starts from now on. Returns the folder that holds the example's files."""
    files, folder = example(page, package), rig.folder / "site" / package
    project = tomllib.loads(files["pyproject.toml"])["project"]
    record = f"{project['name'].replace('-', '_')}-{project['version']}.dist-info"
    files[f"{record}/METADATA"] = f"Metadata-Version: 2.1\nName: {project['name']}\nVersion: {project['version']}\n"
    files[f"{record}/entry_points.txt"] = "".join(
        f"[{group}]\n" + "".join(f"{name} = {target}\n" for name, target in entries.items())
        for group, entries in project["entry-points"].items()
    )
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    rig.env["PYTHONPATH"] += os.pathsep + str(folder)
    return folder
