"""ADE: drugs and their adverse effects in medical case reports (Gurulingappa et al., 2012)."""

from code4uie import Entity, Relation


class Drug(Entity):
    """The name of a drug that harmed a patient."""


class AdverseEffect(Entity, label="Adverse-Effect"):
    """A harmful symptom or condition that a drug brought on."""


class CausedBy(Relation, label="Adverse-Effect"):
    """head is a harmful effect of the drug tail."""

    head: AdverseEffect
    tail: Drug
