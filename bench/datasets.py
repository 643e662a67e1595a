"""The data sets, laid out as docs/benchmarks.md describes."""

import os
from dataclasses import dataclass
from pathlib import Path
from random import Random

from code4uie import Files, Record
from code4uie.job.feed import MAX_PIECES
from code4uie.options import TaskName
from code4uie.split import cut, spans_of

DATA = Path(os.environ.get("CODE4UIE_DATA") or Path(__file__).resolve().parents[2] / "shared" / "data")
RUNS = Path(__file__).resolve().parent / "runs"


@dataclass(frozen=True)
class DataSet:
    schema: str | None
    task: TaskName
    pool: str
    test: str
    dev: str | None = None

    def files(self, split: str) -> list[Path]:
        path = DATA / getattr(self, split)
        if "splits" not in path.parts:
            return [path]
        names = path.read_text().split()
        return [path.parents[2] / "annotation" / f"{Path(name).stem}.json" for name in names]

    def records(self, split: str) -> list[Record]:
        return list(Files(*self.files(split)))

    def sample(self, split: str, size: int, *, with_events: bool = False) -> list[Record]:
        """Seeded, and a smaller sample is the start of a larger one. Articles are cut into sentences."""
        records = self.records(split)
        if self.schema in ("casie", "ace04", "ace05"):
            records = [piece for record in records for piece in cut(record, spans_of(record, "sentence"))]
        chosen = [record for record in records if record.events or not with_events]
        Random(0).shuffle(chosen)
        return [
            Record(str(number), record.text, {}, record.entities, record.relations, record.events)
            for number, record in enumerate(chosen[:size])
        ]


_CASIE = "casie/splits/uie-by-date/{}.txt".format
SETS = {
    "conll03": DataSet("conll03", "ner", "conll03/eng.train.gz", "conll03/eng.testb", "conll03/eng.testa"),
    "conll04": DataSet(
        "conll04", "re", *(f"conll04/conll04_{split}.json" for split in ("train", "test", "dev"))
    ),
    "ade": DataSet("ade", "re", "ade/ade_split_0_train.json.gz", "ade/ade_split_0_test.json"),
    "nyt": DataSet("nyt", "re", "nyt/dev_triples.json.gz", "nyt/test_triples.json.gz"),
    "casie": DataSet("casie", "ee", _CASIE("train"), _CASIE("test"), _CASIE("dev")),
    "phee": DataSet("phee", "ee", "phee/json/train.json.gz", "phee/json/dev.json"),
    "genia": DataSet(None, "ner", "genia/dev.jsonlines", "genia/dev.jsonlines"),
    "ace04": DataSet("ace04", "ner", "ace04/train.json", "ace04/test.json"),
    "ace05": DataSet("ace05", "ee", "ace05/train.json", "ace05/test.json", "ace05/dev.json"),
}
OPEN_SETS = ("conll03", "conll04", "ade", "nyt", "casie", "phee")


def in_loads(items: list) -> list[list]:
    """As many at a time as a job retrieves for."""
    return [items[at : at + MAX_PIECES] for at in range(0, len(items), MAX_PIECES)]


def table(header: list[str], rows: list[list[object]]) -> str:
    """Markdown, ready for the docs."""
    cells = [
        [
            f"{cell:,.1f}" if isinstance(cell, float) else f"{cell:,}" if isinstance(cell, int) else str(cell)
            for cell in row
        ]
        for row in rows
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *cells))
