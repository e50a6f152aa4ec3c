"""`irscan explain RULE`: what a rule finds, why it matters and how to fix it."""

import argparse
import sys

from irscan.cli.rules import add_catalog_arguments, load_catalog
from irscan.core.errors import IrscanError
from irscan.core.wording import printable, suggestion
from irscan.report.rule_pages import write_explanation


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rule", metavar="RULE", help="a rule id, as `irscan rules` lists them")
    add_catalog_arguments(parser)


def run(args: argparse.Namespace) -> int:
    rules, _ = load_catalog(args)
    # Diagnostics show the id in square brackets, and people paste it so.
    rule = rules.get(args.rule) or rules.get(args.rule.strip("[]").lower())
    if rule is None:
        raise IrscanError(f"unknown rule '{printable(args.rule)}'; {suggestion(args.rule, rules)}")
    write_explanation(rule, sys.stdout)
    return 0
