"""`irscan verify`: finds out whether a compile command miscompiles its kernels."""

import argparse
from dataclasses import replace

from irscan.cli import common, comparing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_output_arguments(parser)
    comparing.add_arguments(parser)
    comparing.add_command_argument(parser)


def run(args: argparse.Namespace) -> int:
    from irscan.miscompile.verify import DEFECT_RULES, verify

    command, config = comparing.compile_command(args), comparing.configuration(args)
    with comparing.session(args, config) as session:
        report = verify(session, command)
    # A severity set for `check` must not turn a defect that this compiler leaves alone into a failure.
    severities = {rule: severity for rule, severity in config.severities.items() if rule not in DEFECT_RULES}
    return comparing.finish(comparing.with_policy(report, replace(config, severities=severities)), args)
