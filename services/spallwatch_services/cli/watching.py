"""The work of `spallwatch run` and `spallwatch demo`: a plant in the terminal until a signal."""

import contextlib
import logging
import signal
import threading
from collections.abc import Iterator, Sequence
from datetime import UTC
from pathlib import Path
from typing import Any

import click
from google.protobuf.timestamp_pb2 import Timestamp

from spallwatch.captures import pack
from spallwatch.errors import InputError
from spallwatch.monitor.names import event_as_dict
from spallwatch.plant.assets import Plant
from spallwatch.plant.loading import load_plant
from spallwatch.result import state_name
from spallwatch.v1.diagnosis_pb2 import Diagnosis
from spallwatch.v1.plant_pb2 import AlarmEvent, MonitorUpdate
from spallwatch.v1.transport_pb2 import Capture, Channel, Rejection
from spallwatch_services.cli.terminal import printable
from spallwatch_services.gateway.http_server import listening
from spallwatch_services.gateway.settings import GatewaySettings
from spallwatch_services.local.runner import Running, running
from spallwatch_services.runtime.stage import Message

_COLOURS = {"normal": "green", "fault": "red", "unknown": "magenta", "sensor_fault": "yellow"}


def run_plant(plant_file: Path, folder: Path, listen: dict[str, Any]) -> None:
    plant = load_plant(plant_file)
    with _watching(plant, folder, GatewaySettings.load(**listen)) as (_, stop):
        # In steps, because on Windows a wait without end takes no signal.
        while not stop.wait(1):
            pass


def run_demo(folder: Path, listen: dict[str, Any]) -> None:
    from spallwatch import demo_plant

    settings = GatewaySettings.load(**listen)
    for name in {"http_port", "grpc_port"} - settings.model_fields_set:
        try:
            listening(settings.host, getattr(settings, name)).close()
        except InputError:
            setattr(settings, name, 0)
    plant = load_plant(demo_plant.PLANT_FILE)
    with _watching(plant, folder, settings, demo_plant.STORY) as (process, stop):
        for facts, samples in demo_plant.captures(stop):
            process.publish(Capture(facts=facts, channels=[Channel(samples=pack(samples))]))


@contextlib.contextmanager
def _watching(
    plant: Plant, folder: Path, settings: GatewaySettings, story: Sequence[str] = ()
) -> Iterator[tuple[Running, threading.Event]]:
    """The event is set by Ctrl-C, by SIGTERM and by a failure of the plant."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    stop = threading.Event()

    def on_signal(number: int, _: object) -> None:
        # A second one ends the process at once, which loses nothing either.
        signal.signal(number, signal.SIG_DFL)
        # The signal may have come while this thread held the event's lock.
        threading.Thread(target=stop.set).start()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)
    with running(plant, folder, settings, _Commentary()) as process:
        process.loop.add_done_callback(lambda _: stop.set())
        lines = [
            f"{plant.name}: {len(plant.machines)} machines, {len(plant.points)} points",
            f"Dashboard  {process.http_url}",
            f"gRPC       {process.grpc_address}",
            f"Data       {folder}",
            *(f"Warning    {warning}" for warning in plant.warnings),
            *(f"  - {line}" for line in story),
            "Each change of a point's diagnosis and each alarm is shown. Ctrl-C stops.",
        ]
        click.echo("\n".join(map(printable, lines)) + "\n")
        yield process, stop
    click.echo("Stopped.")


class _Commentary:
    """Prints what is news: a point's changed diagnosis or reason for rejection, and alarms."""

    _MOST_REMEMBERED = 200_000

    def __init__(self) -> None:
        self._latest: dict[tuple[str, ...], str] = {}

    def __call__(self, messages: Sequence[Message]) -> None:
        for message in messages:
            match message.value:
                case Diagnosis(capture=facts) as diagnosis:
                    state = state_name(diagnosis.state)
                    place = _place(facts.machine, facts.point, facts.channel)
                    words = " ".join([state.replace("_", " "), *diagnosis.faults])
                    if self._is_news(words, place):
                        _show(facts.time, place, words, diagnosis.reason, fg=_COLOURS.get(state))
                case Rejection() as refusal:
                    place = _place(refusal.machine, refusal.point) or refusal.source
                    if self._is_news(refusal.reason, place, "rejected"):
                        _show(refusal.rejected_at, place, "rejected", refusal.reason, fg="yellow")
                case MonitorUpdate(events=events):
                    for event in events:
                        _show_event(event)

    def _is_news(self, words: str, *about: str) -> bool:
        if len(self._latest) > self._MOST_REMEMBERED:
            self._latest.clear()
        before, self._latest[about] = self._latest.get(about), words
        return before != words


def _show_event(event: AlarmEvent) -> None:
    said = event_as_dict(event)
    what = " ".join([said["severity"], said["kind"], *said["faults"]])
    detail = f"{what}: {said['reason']} [{said['alarm_id']}]"
    place = _place(said["machine"], said["point"])
    _show(event.time, place, f"ALARM {said['event']}", detail, bold=True)


def _place(*names: str) -> str:
    return "/".join(filter(None, names))


def _show(time: Timestamp, place: str, words: str, detail: str, **style: Any) -> None:
    when = time.ToDatetime(UTC).astimezone().strftime("%Y-%m-%d %H:%M:%S")
    headline = click.style(f"{printable(words):<15}", **style)
    # A closed terminal or pipe must not stop the plant.
    with contextlib.suppress(OSError):
        click.echo(f"{when}  {printable(place):<24} {headline} {printable(detail)}")
