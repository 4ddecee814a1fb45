"""How much one capture speaks for damage, given what is usual at its point.

A detector that is wrong about a point tends to be wrong about it every time, so its word counts
only when a measurement has also left the baseline, or when the damage is beyond doubt.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from spallwatch.monitor.baseline import KURTOSIS, LEVEL, UNKNOWN, Reference
from spallwatch.v1.diagnosis_pb2 import STATE_FAULT, STATE_UNKNOWN, Diagnosis

# Weights add up to 1 in two, three, five and seven captures. The last is for what has no line
# to show, since knocks, process noise and a sensor's glitches look the same for a while.
STRONG, FAIR, WEAK, FAINT = 0.5, 0.34, 0.2, 0.145
# Never enough by itself: it counts only while the level climbs.
TRACE = 0.01
AGAINST = -0.25

# A line this far over the floor is damage, whatever the point's history. Healthy machines have
# stronger lines of their own than at their bearings' rates.
CLEAR_LINE_DB, CLEAR_UNKNOWN_DB = 16.0, 21.0
# A lower line is damage too when all the detectors are sure of it, capture after capture.
SURE_LINE_DB = 12.5
# So is a smeared line, when a kurtosis of 5 shows its impacts.
IMPACTS_DB = 7.0
# A doubled level.
HIGH_RISE_DB = 6.0
# Late damage smears the lines, and the detectors may then see nothing but this.
SMEARED_RISE_DB = 10.0
# Strong damage lifts the other faults' lines too, to this far under its own or less.
_ECHO_DB = 8.0
# A kurtosis of 2. Impacts raise it; an overloaded sensor lowers it, and makes lines of its own.
_SQUARE_DB = 3.0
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
    capture = _Capture(diagnosis, measures, reference)
    if weights := {name: weight for name in names_of(diagnosis) if (weight := capture.weigh(name))}:
        lines_db = {name: measures.get(name, measures[UNKNOWN]) for name in weights}
        line_db = max(lines_db.values())
        faults = (n for n, db in lines_db.items() if n != UNKNOWN and db > line_db - _ECHO_DB)
        saturated = measures[KURTOSIS] < _SQUARE_DB and capture.over(KURTOSIS) < -1
        return Evidence(FAINT if saturated else max(weights.values()), tuple(faults), line_db)
    least_db = HIGH_RISE_DB if names_of(diagnosis) else SMEARED_RISE_DB
    impacts = max(capture.over(KURTOSIS), capture.over(UNKNOWN)) > 1 and not capture.taught
    if capture.louder_by(0 if impacts else least_db):
        return Evidence(FAINT)
    if capture.louder_by(HIGH_RISE_DB):
        return Evidence(TRACE)
    return Evidence(0.0 if capture.doubtful() else AGAINST)


@dataclass(frozen=True)
class _Capture:
    diagnosis: Diagnosis
    measures: Mapping[str, float]
    reference: Reference | None

    @property
    def taught(self) -> bool:
        """Whether the diagnosis bears the name of a case that a user has taught."""
        names = [name.lower() for name in self.diagnosis.faults or ["normal"]]
        cases = (case for verdict in self.diagnosis.verdicts for case in verdict.neighbours)
        # A case without weight is only the nearest, and named nothing.
        return any(case.taught and case.weight and case.label.lower() in names for case in cases)

    def over(self, name: str) -> float:
        return self.reference.margins_over(name, self.measures) if self.reference else 0.0

    def louder_by(self, least_db: float) -> bool:
        """Only at the baseline's own speed: at another, a tone may have met a resonance."""
        reference = self.reference
        if not reference or reference.doubt_db or self.over(LEVEL) <= 1:
            return False
        return reference.sure_rise_db(self.measures) >= least_db

    def weigh(self, name: str) -> float:
        """Of the detectors' word that the damage is `name`; 0 if nothing bears it out."""
        new = not (self.reference and self.reference.is_usual(name))
        high, changed = self.louder_by(HIGH_RISE_DB), new and self.louder_by(0)
        if name not in self.measures:
            # A name from the user's own model or teaching has no line to check it by.
            return FAIR if high or changed or (new and self._sure()) else 0.0
        height_db, line = self.measures[name], self.over(name)
        if name == UNKNOWN:
            if height_db >= CLEAR_UNKNOWN_DB or (high and line > 1 and height_db >= CLEAR_LINE_DB):
                return FAIR
            return WEAK if line > 1 else FAINT * (changed or (new and line > 2 / 3))
        if height_db >= CLEAR_LINE_DB or line > 1:
            return STRONG if high else FAIR
        plain = height_db >= SURE_LINE_DB or self.measures[KURTOSIS] >= IMPACTS_DB
        if plain and new and self._sure():
            return WEAK
        # Early damage lifts the line and the level together, each by less than its margin.
        if line > 2 / 3 and self.over(LEVEL) > 1 / 3:
            return FAIR if new else WEAK
        return WEAK if new and high else FAINT * (changed or (new and line > 1 / 2))

    def doubtful(self) -> bool:
        """Neither evidence nor fit to learn, because slow damage begins like this."""
        if not self.reference or self.reference.doubt_db:
            return self.over(UNKNOWN) > 1
        lines = [self.over(name) for name in names_of(self.diagnosis) if name in self.measures]
        line = max(lines, default=0.0)
        return self.over(UNKNOWN) > 1 or line > 2 / 3 or (line > 0 and self.over(LEVEL) > 1 / 3)

    def _sure(self) -> bool:
        agreed = self.diagnosis.confidence >= _SURE and not self.diagnosis.dissenting_detectors
        return agreed or self.taught
