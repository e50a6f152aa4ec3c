import json
import random
from pathlib import Path

import pytest
from reports import finding, full_report, rendered

from irscan.core.errors import IrscanError
from irscan.core.merge import merge_findings
from irscan.core.serialization import from_json

FROZEN = Path(__file__).parents[1] / "frozen" / "report-v1.json"


def written():
    return json.loads(rendered(full_report(), "json"))


def slots(node):
    """Every (container, key) in a JSON document."""
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from slots(node[key])


def contains(new, old):
    if isinstance(old, dict):
        return all(key in new and contains(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(contains, new, old))
    return new == old


def test_nothing_is_lost_on_the_way_back():
    report = from_json(json.loads(rendered(full_report(), "json")))
    assert report == full_report()
    assert report.findings[0].details == {"threads": [0, 64], "block": {"x": 256}}


def test_schema_1_is_still_read_and_every_key_still_written():
    frozen = json.loads(FROZEN.read_text())
    assert from_json(frozen) == full_report()
    assert contains(written(), frozen)


def test_keys_from_later_releases_are_ignored():
    data = written()
    data["timing"] = data["findings"][0]["colour"] = 1
    assert from_json(data) == full_report()


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda d: d.update(schema=2), "schema 2, but this irscan reads schema 1"),
        (lambda d: d.pop("inputs"), "not an irscan report"),
        (lambda d: d["findings"][1].pop("rule"), r"missing required field `rule` - at `\$.findings\[1\]`"),
        (lambda d: d["findings"][0].update(severity="fatal"), r"'fatal' - at .*\.severity"),
        (lambda d: d["findings"][0]["location"].update(line="5"), r"Expected `int`.*location\.line"),
        (lambda d: d["inputs"][0].update(kernels=True), r"Expected `int`.*\.kernels"),
    ],
)
def test_faults_are_named(change, message):
    data = written()
    change(data)
    with pytest.raises(IrscanError, match=message):
        from_json(data)


def test_a_damaged_report_is_refused_or_can_be_rendered(project):
    chance, refused = random.Random(1), 0
    for _ in range(300):
        data = written()
        node, key = chance.choice(list(slots(data)))
        node[key] = chance.choice([None, -1, 10**30, "", "\0", "\ud800", [], {}, [[]], 1.5, True])
        try:
            report = from_json(data)
        except IrscanError:
            refused += 1
            continue
        for format in ("text", "oneline", "sarif", "github", "junit"):
            assert rendered(report, format).endswith("\n")
    assert 100 < refused < 300


def test_one_site_is_one_finding_led_by_the_gravest():
    mild = finding(severity="warning", message="mild")
    grave = finding(message="grave", kernels=("_Z1jv",), input="z.bc", inputs=("z.bc",))
    [merged] = merge_findings([mild, grave, mild])
    assert (merged.severity, merged.message, merged.input) == ("error", "grave", "z.bc")
    assert (merged.kernels, merged.inputs) == (("_Z1jv", "_Z1kv"), ("a.bc", "z.bc"))


def test_different_sites_stay_apart_in_source_order():
    expected = [finding(2), finding(10), finding(10, subject="z"), finding(10, rule="z"), finding(file=None)]
    assert merge_findings(reversed(expected)) == expected


def test_merging_does_not_depend_on_order_or_sharding():
    chance = random.Random(2)
    findings = [
        finding(
            chance.randint(1, 4),
            file=chance.choice(["a.h", "b.h", None]),
            severity=chance.choice(["error", "warning", "note"]),
            function=chance.choice("fg"),
            message=f"message {n}",
            kernels=(f"k{n % 7}",),
            input=f"{n % 5}.bc",
            inputs=(),
        )
        for n in range(80)
    ]
    whole = merge_findings(findings)
    for _ in range(20):
        chance.shuffle(findings)
        cut = chance.randrange(len(findings))
        assert merge_findings(merge_findings(findings[:cut]) + merge_findings(findings[cut:])) == whole
