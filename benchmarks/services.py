"""Continuous sensors through the seven services on Kafka, against the stages in one process."""

import argparse
import tempfile
import time
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import psutil

from benchmarks.common import print_table
from spallwatch.plant.loading import parse_plant
from spallwatch.v1.diagnosis_pb2 import Diagnosis
from spallwatch.v1.transport_pb2 import Capture
from spallwatch_services.acquisition.streams import IDLE_S
from spallwatch_services.gateway.settings import GatewaySettings
from spallwatch_services.local.runner import running
from spallwatch_services.local.stages import Stages
from spallwatch_services.runtime.intake import capture_message
from spallwatch_services.runtime.metrics import LATENCY_BUCKETS_S
from spallwatch_services.runtime.serving import open_bus
from spallwatch_services.runtime.stage import Message
from spallwatch_services.runtime.topics import CAPTURES
from tools.chaos.rig import Rig, running_rig
from tools.kafka import load

RATE_HZ, WINDOW_S = 25_600, 2
POINTS_A_MACHINE = 4
SENDS_A_SECOND = 20
WARM_UP_S = 10
_COUNTED = {
    "acquisition": ("produced", "Window"),
    "transform": ("consumed", "Window"),
    "fusion": ("consumed", "Indicators"),
    "gateway": ("consumed", "Diagnosis"),
}


def chunks(sensors: int, start_s: int) -> Iterator[Capture]:
    """A second of each sensor in turn. Half start a second late, so that windows end evenly."""
    rng, source = np.random.default_rng(start_s), load.signal("", 30, rate_hz=RATE_HZ)
    for second in range(10**9):
        for sensor in range(0, sensors, 1 if second else 2):
            first = rng.integers(len(source) - RATE_HZ)
            machine, point = divmod(sensor, POINTS_A_MACHINE)
            yield load.capture(
                f"machine-{sensors}-{machine}",
                start_s + second,
                source[first : first + RATE_HZ],
                point=f"point-{point}",
                rate_hz=RATE_HZ,
                stream=True,
            )


def paced(sensors: int, seconds: int) -> Iterator[int]:
    """How many chunks are due, each time that some are."""
    began = time.monotonic()
    for send in range(seconds * SENDS_A_SECOND):
        time.sleep(max(0, began + send / SENDS_A_SECOND - time.monotonic()))
        yield (send + 1) * sensors // SENDS_A_SECOND - send * sensors // SENDS_A_SECOND


def stages_ms(sensors: int) -> float:
    """CPU a window, in batches as large as one second of the load."""
    stages, source, spent_s, windows = Stages(None, {}), chunks(sensors, 1_600_000_000), 0.0, 0
    for second in range(14):
        batch = [Message(CAPTURES, one.facts.machine, one) for one in islice(source, sensors)]
        began = time.process_time()
        given = stages.run(batch)
        if second >= 4:
            spent_s += time.process_time() - began
            windows += sum(message.topic.name == "windows" for message in given)
    return 1000 * spent_s / windows


def whole_plant_ms(sensors: int) -> float:
    """CPU a window of `spallwatch run`, which also keeps an inbox and stores, under that load."""
    points = [{"point": f"point-{n}"} for n in range(POINTS_A_MACHINE)]
    names = (f"machine-{sensors}-{n}" for n in range(-(-sensors // POINTS_A_MACHINE)))
    plant = parse_plant(
        {"name": "Load", "machines": [{"machine": n, "points": points} for n in names]}
    )
    settings, stored = GatewaySettings(http_port=0, grpc_port=0), []

    def note(messages: Sequence[Message]) -> None:
        for message in messages:
            if isinstance(message.value, Diagnosis):
                stored.append(time.process_time() - making_s)

    source, making_s = chunks(sensors, int(time.time())), 0.0
    with tempfile.TemporaryDirectory() as data, running(plant, Path(data), settings, note) as alone:
        for due in paced(sensors, 16):
            began = time.thread_time()
            captures = list(islice(source, due))
            making_s += time.thread_time() - began
            for capture in captures:
                alone.publish(capture)
    steady = stored[len(stored) // 3 :]
    return 1000 * (steady[-1] - steady[0]) / len(steady)


def _work(rig: Rig) -> dict[str, np.ndarray]:
    """Each process's CPU seconds and the windows that it has handled."""
    done = {}
    for one in rig.cluster.replicas:
        metric, kind = _COUNTED.get(one.service, ("consumed", "Representation"))
        done[one.service] = (one.process, one.metric(f"spallwatch_{metric}_total", type=kind))
    if broker := getattr(rig.broker, "process", None):
        done["broker"] = (broker, done["acquisition"][1])
    return {
        name: np.array([sum(psutil.Process(process.pid).cpu_times()[:2]), windows])
        for name, (process, windows) in done.items()
    }


def _stored(rig: Rig) -> np.ndarray:
    """How many diagnoses were stored within each latency, and at all."""
    limits = [*(str(float(limit)) for limit in LATENCY_BUCKETS_S), "+Inf"]
    buckets = rig.cluster["gateway"].samples("spallwatch_latency_seconds_bucket")
    return np.array([next(s.value for s in buckets if s.labels["le"] == le) for le in limits])


def under_load(rig: Rig, sensors: int, seconds: int) -> tuple[dict[str, float], float, float]:
    """CPU a window by process in ms, the share of the load that was stored, and p99 latency."""
    source = chunks(sensors, int(time.time()))
    with open_bus("benchmark", rig.cluster.settings) as bus:
        for send, due in enumerate(paced(sensors, WARM_UP_S + seconds)):
            if send == WARM_UP_S * SENDS_A_SECOND:
                work, stored, since = _work(rig), _stored(rig), time.monotonic()
            bus.send(map(capture_message, islice(source, due)))
    stored, offered = _stored(rig) - stored, (time.monotonic() - since) * sensors / WINDOW_S
    cpu_ms = {name: 1000 * np.divide(*now - work[name]) for name, now in _work(rig).items()}
    p99_s = [*LATENCY_BUCKETS_S, np.inf][int(np.searchsorted(stored, 0.99 * stored[-1]))]
    # The streams' last chunks are passed on once they have been silent for a while.
    time.sleep(IDLE_S + 3)
    rig.canaries()
    return cpu_ms, stored[-1] / offered, p99_s


def main(sensors: int = 200, seconds: int = 30) -> int:
    with tempfile.TemporaryDirectory() as logs, running_rig(Path(logs), partitions=12) as rig:
        rig.canaries()
        runs = {count: under_load(rig, count, seconds) for count in (sensors // 2, sensors)}
    baselines = {
        "`spallwatch run`": [whole_plant_ms(count) for count in runs],
        "its stages alone, storing nothing": [stages_ms(count) for count in runs],
    }
    together = [sum(cpu.values()) - cpu.get("broker", 0) for cpu, _, _ in runs.values()]
    rows = {name: [f"{cpu[name]:.2f}" for cpu, _, _ in runs.values()] for name in runs[sensors][0]}
    rows["seven services"] = [f"{ms:.2f}" for ms in together]
    for name, costs in baselines.items():
        pairs = zip(costs, together, strict=True)
        rows[name] = [f"{alone:.2f} (services {ms / alone:.1f} ×)" for alone, ms in pairs]
    rows["share of the load stored in time"] = [f"{share:.0%}" for _, share, _ in runs.values()]
    rows["p99 from broker to database"] = [f"under {p99:g} s" for _, _, p99 in runs.values()]
    header = ["CPU a window, ms", *(f"{count} sensors" for count in runs)]
    print_table(header, ([name, *cells] for name, cells in rows.items()))
    return int(runs[sensors][1] < 0.97 or runs[sensors // 2][2] > 0.5)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sensors", type=int, default=200)
    parser.add_argument("--seconds", type=int, default=30)
    raise SystemExit(main(**vars(parser.parse_args())))
