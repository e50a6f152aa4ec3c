"""`irscan bisect`: narrows a miscompile down to a commit, a compiler or a pass."""

import argparse
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from irscan.cli import common, comparing
from irscan.core.errors import IrscanError
from irscan.core.findings import InputResult, Report
from irscan.core.names import short_name
from irscan.core.wording import printable, some
from irscan.inputs.command import CompileCommand

if TYPE_CHECKING:
    from irscan.miscompile.bisect import Judgement, Verdict

# `git bisect run` takes every code from 1 to 127 but 125 for "bad", and ends the search on a higher one.
_STEP_CODES = {"good": 0, "bad": 1, "unknown": 125}
_ABORT = 128
# Lines of a pass's change that are printed: a screenful. The files hold all of it.
_MAX_CHANGES_SHOWN = 60
_WORDS = {"good": "good", "bad": "miscompiles", "unknown": "cannot be judged"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if self.get_default("action") is not _step:
            super().error(message)
        self.exit(_ABORT, f"{self.format_usage()}{self.prog}: error: {message}\n")

    def parse_known_args(self, args=None, namespace=None):  # type: ignore[no-untyped-def]
        """The words after `--` are the compiler's, however many positional arguments come before."""
        words = list(args)
        end = words.index("--") if "--" in words else len(words)
        parsed, unknown = super().parse_known_args(words[:end], namespace)
        if unknown:
            self.error(f"unrecognized arguments: {' '.join(unknown)} (the compiler's arguments go after --)")
        parsed.command = words[end + 1 :]
        return parsed, []


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="WHAT", parser_class=_Parser)

    def add(
        name: str, action: Callable[[argparse.Namespace], int], usage: str, summary: str
    ) -> argparse.ArgumentParser:
        usage = f"irscan bisect {name} [options] {usage}"
        command = actions.add_parser(name, help=summary, description=summary, usage=usage, allow_abbrev=False)
        command.set_defaults(action=action)
        common.add_output_arguments(command)
        comparing.add_arguments(command)
        return command

    add("step", _step, "-- COMPILER ARGUMENT...", "for `git bisect run`: exit 0 good, 1 miscompiled, 125 cannot tell")
    compilers = add("compilers", _compilers, "COMPILER... -- ARGUMENT...", "find the first bad one of a list")
    compilers.add_argument("compilers", nargs="+", metavar="COMPILER", help="oldest first")
    compilers.add_argument("--each", action="store_true", help="try them in order, in case a later one is good again")
    passes = add("passes", _passes, "-- COMPILER ARGUMENT...", "find the first pass that breaks a kernel")
    passes.add_argument(
        "--ir-dir",
        type=Path,
        default=Path("irscan-passes"),
        metavar="DIR",
        help="where to write input.ll, before.ll and after.ll (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> int:
    return int(args.action(args))


def _step(args: argparse.Namespace) -> int:
    from irscan.miscompile.bisect import judge

    try:
        command, config = comparing.compile_command(args), comparing.configuration(args)
        with comparing.session(args, config) as session:
            judgement = judge(session, command, lambda report: comparing.with_policy(report, config))
        common.finish(judgement.report, args)
    except (IrscanError, OSError) as error:
        common.tell(f"error: {error}")
        return _ABORT
    sys.stdout.flush()
    _announce(command.compiler, judgement)
    return _STEP_CODES[judgement.verdict]


def _announce(compiler: str, judgement: "Judgement") -> None:
    common.tell(": ".join(filter(None, (compiler, _WORDS[judgement.verdict], judgement.reason))))


def _compilers(args: argparse.Namespace) -> int:
    from irscan.miscompile.bisect import judge, search

    if not args.command:
        raise IrscanError("the compilers' arguments are missing; put them after `--`, as in `-- -O3 -c kernel.hip`")
    names, config = args.compilers, comparing.configuration(args)
    commands = [CompileCommand.parse([name, *args.command], Path.cwd()) for name in names]
    comparing.refuse_to_overwrite([common.output_file(args)], comparing.files_of(commands[0]))
    judgements: dict[int, Judgement] = {}
    with comparing.session(args, config) as session:

        def verdict_of(position: int) -> "Verdict":
            judgements[position] = judge(session, commands[position], lambda each: comparing.with_policy(each, config))
            _announce(names[position], judgements[position])
            return judgements[position].verdict

        search(len(names), verdict_of, each=args.each)
    return comparing.finish(_series_report(names, dict(sorted(judgements.items()))), args)


def _series_report(names: list[str], judgements: "dict[int, Judgement]") -> Report:
    """The report of the first bad compiler; with none, those that could not be judged count as errors."""
    bad = next((position for position, each in judgements.items() if each.verdict == "bad"), len(names))
    good = max(
        (position for position, each in judgements.items() if each.verdict == "good" and position < bad), default=-1
    )
    if bad == len(names):
        report = Report(notices=["No compiler was seen to miscompile it."])
        for position, each in judgements.items():
            results = [replace(result, path=f"{names[position]}: {result.path}") for result in each.report.inputs]
            is_unknown = each.verdict == "unknown"
            report.inputs += [InputResult(names[position], "error", error=each.reason)] if is_unknown else results
        return report
    report, unsure = judgements[bad].report, names[good + 1 : bad]
    outcome = {"first_bad": names[bad], "last_good": names[good] if good >= 0 else None, "not_judged": unsure}
    report.findings = [replace(finding, details=finding.details | outcome) for finding in report.findings]
    since = f"the last good one is {names[good]}" if good >= 0 else "none before it is known to be good"
    doubt = f", but {some(unsure)} could not be judged" if unsure else ""
    report.notices.append(f"The first bad compiler is {names[bad]}; {since}{doubt}.")
    return report


def _passes(args: argparse.Namespace) -> int:
    from irscan.miscompile.passes import blame

    command, config = comparing.compile_command(args), comparing.configuration(args)
    with comparing.session(args, config) as session:
        report, culprit = blame(session, command, lambda found: comparing.with_policy(found, config))
    if culprit is None:
        report.notices.append("No miscompile was found, so there is no pass to blame.")
        return comparing.finish(report, args)
    suffix = ".mir" if culprit.is_machine_pass else ".ll"
    files = {"input": args.ir_dir / "input.ll"} | {name: args.ir_dir / (name + suffix) for name in ("before", "after")}
    for name, path in files.items():
        comparing.save(path, getattr(culprit, name))
    report.notices.append(f"The IR is in {files['before']} and {files['after']}; the passes ran on {files['input']}.")
    if args.format == "text" and not common.output_file(args):
        change = culprit.change
        print(printable(f"What {culprit.name} did to {short_name(culprit.kernel)}:"))
        for line in change[:_MAX_CHANGES_SHOWN]:
            print(printable(line))
        print(f"... and {len(change) - _MAX_CHANGES_SHOWN} more lines\n" if len(change) > _MAX_CHANGES_SHOWN else "")
    return comparing.finish(report, args)
