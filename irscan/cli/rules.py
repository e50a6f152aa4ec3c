"""`irscan rules`: lists the rules."""

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from irscan.project.config import Config, load_config
from irscan.report.rule_pages import write_rule_list

if TYPE_CHECKING:
    from irscan.rules import Rule


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_catalog_arguments(parser)
    parser.add_argument("--format", choices=("text", "json"), default="text", help="default: text")


def run(args: argparse.Namespace) -> int:
    rules, config = load_catalog(args)
    if args.format == "text":
        write_rule_list(rules.values(), config, sys.stdout)
        return 0
    entries = [
        {
            "id": rule.id,
            "severity": config.severities.get(rule.id, rule.severity),
            "enabled": config.enables(rule.id),
            "summary": rule.summary,
            "explanation": rule.explanation,
        }
        for rule in rules.values()
    ]
    print(json.dumps({"schema": 1, "rules": entries}, indent=2))
    return 0


def add_catalog_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--patterns",
        type=Path,
        action="append",
        default=[],
        metavar="PATH",
        help="also read this pattern file or folder",
    )
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="default: the nearest irscan.toml or pyproject.toml"
    )


def load_catalog(args: argparse.Namespace) -> "tuple[dict[str, Rule], Config]":
    """The rules that `irscan check` would know here: built in, from the project's patterns and from --patterns."""
    from irscan.rules import catalog

    config = load_config(args.config, Path.cwd())
    return catalog((*config.patterns, *args.patterns)), config
