"""How much one capture speaks for damage, given what is usual at its point.

A detector that is wrong about a point tends to be wrong about it every time, so its word counts
only when a measurement has also left the baseline, or when the damage is beyond doubt.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from spallwatch.monitor.baseline import KURTOSIS, LEVEL, UNKNOWN, Reference
from spallwatch.v1.diagnosis_pb2 import STATE_FAULT, STATE_UNKNOWN, Diagnosis

# Weights add up to 1 in two, three and five captures.
STRONG, FAIR, WEAK = 0.5, 0.34, 0.2
AGAINST = -0.25

# A line this far over the floor is damage, whatever the point's history.
CLEAR_LINE_DB = 18.0
# A doubled level.
HIGH_RISE_DB = 6.0
# Late damage smears the lines, and the detectors may then see nothing but this.
SMEARED_RISE_DB = 10.0
_SURE = 0.9


@dataclass(frozen=True)
class Evidence:
    weight: float
    faults: tuple[str, ...] = ()
    # The height of the line that shows it.
    line_db: float = 0.0


def names_of(diagnosis: Diagnosis) -> list[str]:
    if diagnosis.state == STATE_FAULT:
        return list(diagnosis.faults)
    return [UNKNOWN] if diagnosis.state == STATE_UNKNOWN else []


def weigh(
    diagnosis: Diagnosis, measures: Mapping[str, float], reference: Reference | None
) -> Evidence:
    rise_db = reference.sure_rise_db(measures) if reference else 0.0
    weights = {
        name: weight
        for name in names_of(diagnosis)
        if (weight := _weigh_name(name, diagnosis, measures, reference, rise_db))
    }
    if weights:
        line_db = max(measures.get(name, measures[UNKNOWN]) for name in weights)
        return Evidence(max(weights.values()), tuple(n for n in weights if n != UNKNOWN), line_db)
    if reference and reference.exceeded(LEVEL, measures):
        suspect = bool(names_of(diagnosis)) or reference.exceeded(KURTOSIS, measures)
        if rise_db >= (HIGH_RISE_DB if suspect else SMEARED_RISE_DB):
            return Evidence(FAIR if suspect and rise_db >= SMEARED_RISE_DB else WEAK)
    return Evidence(AGAINST)


def _weigh_name(
    name: str,
    diagnosis: Diagnosis,
    measures: Mapping[str, float],
    reference: Reference | None,
    rise_db: float,
) -> float:
    louder = reference is not None and reference.exceeded(LEVEL, measures)
    new = reference is None or not reference.is_usual(name)
    high = louder and rise_db >= HIGH_RISE_DB
    if name not in measures:
        # A name from the user's own model or teaching has no line to check it by.
        taught = any(verdict.HasField("taught") for verdict in diagnosis.verdicts)
        sure = taught or (diagnosis.confidence >= _SURE and not diagnosis.dissenting_detectors)
        return FAIR if high or (new and (sure or louder)) else 0.0
    clear = measures[name] >= CLEAR_LINE_DB
    risen = reference is not None and reference.exceeded(name, measures)
    if name == UNKNOWN:
        # Knocks and process noise look like this too, so it takes longer to believe.
        if clear or risen or (new and louder):
            return FAIR if high else WEAK
        return 0.0
    if clear or risen:
        return STRONG if high else FAIR
    return WEAK if new and louder else 0.0
