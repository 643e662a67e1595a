"""Results against gold labels: F1 for each measure, and the errors by kind."""

from code4uie.score.documents import paired, respelled
from code4uie.score.evaluation import Evaluation, Score, score
from code4uie.score.keys import HeadFinder, Key, argument_key, comparable, key
from code4uie.score.labels import Label
from code4uie.score.measures import measures_in, measures_of, with_details
from code4uie.score.mistakes import Mistake, mistakes

__all__ = [
    "Evaluation",
    "HeadFinder",
    "Key",
    "Label",
    "Mistake",
    "Score",
    "argument_key",
    "comparable",
    "key",
    "measures_in",
    "measures_of",
    "mistakes",
    "paired",
    "respelled",
    "score",
    "with_details",
]
