import csv
import json
import re
from collections import Counter
from html.parser import HTMLParser

import pytest

from mvmpi import bundled
from tests.results import made_up
from tests.support import the_message

MARKUP = '"><script>alert(1)</script><b x='


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.attributes = Counter(), "", []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.attributes += attributes

    def handle_data(self, text):
        self.text += text


def test_runs_side_by_side_with_nothing_to_fetch(tmp_path, mvmpi):
    records = made_up.write(tmp_path / "a.h5"), made_up.write(tmp_path / "b.h5", frames=1)
    assert mvmpi("report", *records, "--out", tmp_path / "page.html").returncode == 0
    page = Page(tmp_path / "page.html")
    assert page.tags["section"] == 2
    assert re.search(r"a\.h5\s*200\.00\s*20\.00\s*80\.00\s*40\.00\s*340\.00", page.text)
    assert "summary, 2 to 0: 60 bytes, 220.000 to 300.000 ms" in page.text
    assert {value for name, value in page.attributes if name in ("src", "href")} == {
        "#run1",
        "#run2",
    }


def test_names_stay_text(tmp_path, mvmpi):
    names = MARKUP, "=HYPERLINK(1)"
    record = made_up.write(tmp_path / "<i>.h5", classes=names, objects=names, host=MARKUP)
    mvmpi("report", record, "--out", tmp_path / "page.html", "--csv", tmp_path / "csv")
    page = Page(tmp_path / "page.html")
    assert "script" not in page.tags
    assert page.text.count(MARKUP) >= 5
    assert "<i>.h5" in page.text
    with (tmp_path / "csv/frames.csv").open(encoding="utf-8-sig") as file:
        assert [row["truth"] for row in csv.DictReader(file)] == [MARKUP, "'=HYPERLINK(1)"] * 2


def test_the_trace_has_every_span_and_message(tmp_path, mvmpi):
    mvmpi("report", made_up.write(tmp_path / "run.h5"), "--trace", tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert Counter(event["ph"] for event in events) == {"M": 3, "X": 24, "b": 12, "e": 12}
    cnn2 = [(event["ts"], event["dur"]) for event in events if event["name"] == "cnn2"]
    assert cnn2[1] == (1_300_000, 40_000)


@pytest.mark.parametrize(
    "spoil, cause",
    [
        (lambda data: b"", "is empty"),
        (lambda data: data[:3000], "cut off"),
        (lambda data: data[:-20_000], "cut off"),
        (lambda data: b"frame,label\n", "is not an mvmpi run record"),
        (lambda data: bundled.OBJECTS.read_bytes(), "is not an mvmpi run record"),
    ],
)
def test_a_file_that_is_no_whole_record(tmp_path, mvmpi, spoil, cause):
    path = made_up.write(tmp_path / "run.h5")
    path.write_bytes(spoil(path.read_bytes()))
    assert cause in the_message(mvmpi("report", path, "--out", tmp_path / "page.html"))
    assert list(tmp_path.iterdir()) == [path]


def test_no_output_replaces_the_record_or_a_page(tmp_path, mvmpi):
    path = made_up.write(tmp_path / "run.h5")
    assert "different files" in the_message(mvmpi("report", path, "--out", path, "--force"))
    (tmp_path / "page.html").touch()
    assert "exists" in the_message(mvmpi("report", path, "--out", tmp_path / "page.html"))
