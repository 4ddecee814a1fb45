"""The machines' monitors, with their state in a table."""

from collections.abc import Callable, Iterator, MutableMapping

from spallwatch.monitor.machine import Monitor
from spallwatch.plant.assets import Machine, Plant
from spallwatch.v1.plant_pb2 import MonitorState, MonitorUpdate

_PREFIX = "machine/"


class Monitors:
    def __init__(
        self, table: MutableMapping[str, bytes], plant: Plant | None, owns: Callable[[str], bool]
    ) -> None:
        self._table = table
        self._described = plant.machines if plant else {}
        stored = (name.removeprefix(_PREFIX) for name in table if name.startswith(_PREFIX))
        self._names = dict.fromkeys(filter(owns, self._described) if plant else sorted(stored))
        self._changed: dict[str, Monitor] = {}
        self._open_plant = plant is None

    def __iter__(self) -> Iterator[str]:
        """The machines to tick: those of the plant file or, without one, those heard of."""
        return iter(list(self._names))

    def step(
        self, name: str, step: Callable[[Monitor], MonitorUpdate | None]
    ) -> MonitorUpdate | None:
        monitor = self._changed.get(name) or Monitor(
            self._described.get(name) or Machine(name),
            MonitorState.FromString(self._table.get(_PREFIX + name, b"")),
        )
        if (update := step(monitor)) is not None:
            self._changed[name] = monitor
            if self._open_plant:
                self._names[name] = None
        return update

    def save(self) -> None:
        """This also frees the states: a protobuf message never gives back memory as it changes."""
        for name, monitor in self._changed.items():
            self._table[_PREFIX + name] = monitor.state.SerializeToString()
        self._changed = {}
