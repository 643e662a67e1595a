"""PubTator: lines of `ID|t|title` and `ID|a|abstract`, and then a line for each label."""

import re
from functools import partial
from itertools import groupby

from code4uie.read.labelled import BadLabel, Labelled, Labels, name
from code4uie.read.limits import Unusable
from code4uie.read.rows import Rows
from code4uie.read.streams import Stream, decoded, paragraphs
from code4uie.records import Mention

_PASSAGE = re.compile(r"[^\s|]+\|[ta]\|(.*)")


def looks_like_pubtator(start: str) -> bool:
    return bool(re.match(r"\s*[^\s|]+\|t\|", start))


def pubtator_rows(stream: Stream) -> Rows:
    for number, raw in paragraphs(stream):
        try:
            lines = [decoded(line).rstrip("\r\n") for line in raw]
        except Unusable as fault:
            yield number, fault
            continue
        for document_id, group in groupby(lines, lambda line: re.split(r"[|\t]", line)[0]):
            own = list(group)
            if passages := [found[1] for line in own if (found := _PASSAGE.fullmatch(line))]:
                fields = {"id": document_id, "text": " ".join(passages)}
                yield number, Labelled(fields, partial(_label, own[len(passages) :]))
            else:
                yield number, Unusable(f"expected a line such as ID|t|title, but found {own[0][:100]!r}")
            number += len(own)


def _label(lines: list[str], labels: Labels) -> None:
    def entity(line: str) -> Mention:
        _, start, end, says, *rest = line.split("\t")
        if not start.isdigit():
            detail = f"{start!r} links the concepts {end} and {says}, which are no spans"
            raise BadLabel(detail, "unsupported")
        return labels.span(start, end, name(rest[0]), says)

    labels.entities = labels.each(lines, entity)
