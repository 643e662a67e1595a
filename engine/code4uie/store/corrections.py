"""A person's corrections, in a job's results or in a file of results that has no job."""

from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path

from code4uie.records import Record
from code4uie.store.database import Database, has_state, state_folder
from code4uie.store.results import CORRECTED, ResultsFile
from code4uie.store.state import disk_errors, job_lock, open_database


def apply(corrections: Mapping[str, Record], output: Path) -> int:
    """Returns the number of results that changed. The lines that they had are kept aside."""
    is_job = has_state(output)
    with disk_errors():
        state_folder(output).mkdir(exist_ok=True)
        # A file with no job gets no state, as `extract` would then take the file for its own.
        with (
            nullcontext() if is_job else job_lock(output),
            open_database(output if is_job else None, preview=False) as db,
        ):
            settings = db.fact("settings")
            results = ResultsFile(output, db, events_given=bool(settings and settings["task"][-1]))
            if is_job:
                results.settle()  # What a killed run left to swap in would later replace the corrections.
            return results.correct(corrections)


def corrected_ids(db: Database) -> set[str]:
    return {row[0] for row in db.execute("SELECT id FROM documents WHERE line_crc = ?", (CORRECTED,))}
