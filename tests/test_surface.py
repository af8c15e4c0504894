"""What programs are written against. Run this file to write surface.txt again."""

import dataclasses
import inspect
import subprocess
import sys
from pathlib import Path

import click

import truthserum
import truthserum_service
import truthserum_training
from truthserum.cli import main


def commands(command, path):
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), f"{path} {name}")
        return
    for parameter in command.params:
        flags = [*parameter.opts, *parameter.secondary_opts]
        words = [path, *(flags if isinstance(parameter, click.Option) else [parameter.name.upper()])]
        words += [f"${parameter.envvar}"] if parameter.envvar else []
        for choice in getattr(parameter.type, "choices", [""]):
            yield " ".join([*words, choice]).strip()


def python_names(package):
    for name in package.__all__:
        yield f"{package.__name__}.{name}"
        exported = getattr(package, name)
        if inspect.isfunction(exported):
            yield f"{name}{without_types(exported)}"
        # Programs read replies and are given loaded models, and make neither.
        made_by_us = dataclasses.is_dataclass(exported) or exported is truthserum.LoadedModel
        for member, function in vars(exported).items():
            ours = inspect.isfunction(function) and function.__module__.startswith("truthserum")
            if ours and ((member == "__init__" and not made_by_us) or not member.startswith("_")):
                yield f"{name}.{member}{without_types(function)}"


def without_types(function):
    parameters = inspect.signature(function).parameters.values()
    return inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters])


def surface():
    packages = (truthserum, truthserum_training, truthserum_service)
    return [*commands(main, "truthserum"), *(line for package in packages for line in python_names(package))]


def test_the_commands_flags_settings_and_python_names_are_the_pinned_ones():
    assert surface() == (Path(__file__).parent / "surface.txt").read_text().splitlines()


def test_help_lists_the_commands_without_importing_them():
    command = [sys.executable, "-X", "importtime", "-m", "truthserum", "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(f"\n  {name} " in shown.stdout for name in main.list_commands(None))
    assert "click" in shown.stderr
    assert "numpy" not in shown.stderr


if __name__ == "__main__":
    (Path(__file__).parent / "surface.txt").write_text("".join(f"{line}\n" for line in surface()))
