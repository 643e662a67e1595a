"""PHEE: drug events in medical case reports (Sun et al., 2022)."""

from typing import Literal

from code4uie import Entity, Event, role


class DrugEvent(Event, abstract=True):
    """A treatment has an effect on patients."""

    subject: list[Entity] = role("Subject")
    """The whole phrase for the patients."""
    subject_age: list[Entity] = role("Subject.Age")
    subject_gender: list[Entity] = role("Subject.Gender")
    subject_race: list[Entity] = role("Subject.Race")
    subject_population: list[Entity] = role("Subject.Population")
    """How many patients."""
    subject_disorder: list[Entity] = role("Subject.Disorder")
    """A condition they already had, other than the one treated."""
    treatment: list[Entity] = role("Treatment")
    """The whole phrase for the therapy."""
    treatment_drug: list[Entity] = role("Treatment.Drug")
    treatment_disorder: list[Entity] = role("Treatment.Disorder")
    """The condition treated."""
    treatment_dosage: list[Entity] = role("Treatment.Dosage")
    treatment_route: list[Entity] = role("Treatment.Route")
    treatment_freq: list[Entity] = role("Treatment.Freq")
    treatment_duration: list[Entity] = role("Treatment.Duration")
    treatment_time_elapsed: list[Entity] = role("Treatment.Time_elapsed")
    """From the treatment to the effect."""
    combination_drug: list[Entity] = role("Combination.Drug")
    """Each drug given together with another."""
    effect: list[Entity] = role("Effect")
    negated: bool = False
    speculated: bool = False
    severity: Literal["Low", "Medium", "High"] | None = None


class AdverseEvent(DrugEvent, label="Adverse_event"):
    """A treatment does or may do harm."""


class TherapeuticEvent(DrugEvent, label="Potential_therapeutic_event"):
    """A treatment does or may do good."""
