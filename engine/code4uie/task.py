"""What a job asks for. The five tasks differ only in this description."""

from dataclasses import dataclass

from code4uie.errors import InputError
from code4uie.options import TaskName
from code4uie.records import Kind
from code4uie.schema.model import BASE_OF_KIND, Schema


@dataclass(frozen=True, slots=True)
class Task:
    kinds: tuple[Kind, ...]
    with_roles: bool = True
    events_given: bool = False
    """Whether the input names each event's type and trigger, and only its arguments are asked for."""

    @property
    def allows_two_stages(self) -> bool:
        return self.with_roles and not self.events_given


TASKS: dict[TaskName, Task] = {
    "ner": Task(("entities",)),
    "re": Task(("relations",)),
    "ed": Task(("events",), with_roles=False),
    "eae": Task(("events",), events_given=True),
    "ee": Task(("events",)),
}


def task_for(name: TaskName | None, schema: Schema) -> Task:
    if name is None:
        return Task(schema.kinds)
    task = TASKS[name]
    if not schema.of_kind(*task.kinds):
        raise InputError(
            f"task {name} needs a subclass of {BASE_OF_KIND[task.kinds[0]]}, and the schema has none"
        )
    return task
