"""What one rule says of each of many small kernels, which are compiled as one unit."""

from scanning import scan_source


def outcomes(tmp_path, rule, head, bodies, prelude="", **compiling):
    """`head` opens a kernel called NAME. Each body gets its highest severity, or else "undecided" or "cleared"."""
    names = {f"k{number}": body for number, body in enumerate(bodies)}
    kernels = (f'extern "C" {head.replace("NAME", name)}\n{body}\n}}\n' for name, body in names.items())
    report = scan_source(tmp_path, prelude + "".join(kernels), select=rule, **compiling)
    found = {name: "undecided" for question in report.inputs[0].undecided for name in question.kernels}
    for severity in ("note", "warning", "error"):
        found |= {name: severity for each in report.findings if each.severity == severity for name in each.kernels}
    return {body: found.get(name, "cleared") for name, body in names.items()}
