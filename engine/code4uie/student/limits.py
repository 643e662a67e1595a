"""Tells the user what a student will leave out, since its results would not show it."""

import logging

from code4uie.student.labels import Labels
from code4uie.student.manifest import Report

log = logging.getLogger("code4uie")


def warn_of_reach(labels: Labels) -> None:
    if labels.out_of_reach:
        log.warning(
            "A student cannot give %s. It leaves out events that have no trigger, and leaves a value() field "
            "null unless it is a Literal or a bool. An LLM gives both.",
            ", ".join(labels.out_of_reach),
        )


def warn_of_training(labels: Labels, report: Report) -> None:
    asked = [cls for cls in labels.classes if cls.kind in labels.task.kinds]
    unseen = [cls.label for cls in asked if cls.name not in report.mentions]
    unseen += [field for field in report.settings.untaught if field.rpartition(".")[0] not in unseen]
    if unseen:
        log.warning("The student cannot find %s, as its examples have none.", ", ".join(unseen))
    if report.finds_nothing:
        remedy = "minutes" if report.passes < report.settings.passes else "examples"
        log.warning("The student finds nothing, even in its own examples. Train it with more %s.", remedy)
