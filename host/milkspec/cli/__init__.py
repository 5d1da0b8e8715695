"""The `milkspec` command: a folder for each group of its help."""

from milkspec.cli.app import main as main
