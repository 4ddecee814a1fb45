"""Where each fault's lines would lie in the envelope spectrum."""

from spallwatch.bearings import FAULTS, fault_orders
from spallwatch.report.traces import Plotly
from spallwatch.report.wording import fault_name
from spallwatch.v1.diagnosis_pb2 import Diagnosis, State

HARMONICS = 5
# Okabe and Ito's colours, which stay apart for colour-blind readers. Every cursor is labelled too.
COLOURS = {"outer": "#d55e00", "inner": "#0072b2", "ball": "#009e73", "cage": "#b0568a"}
_SYMBOLS = {"outer": "BPFO", "inner": "BPFI", "ball": "2·BSF", "cage": "FTF"}


def cursors(diagnosis: Diagnosis, last_order: float) -> list[Plotly]:
    """Traces on the axis `y2`, which runs from 0 to 1.

    A named fault shows its harmonics and sidebands; the others wait in the legend. Where no
    fault is named, every fault shows its first line.
    """
    traces = []
    if diagnosis.capture.HasField("orders"):
        orders = diagnosis.capture.orders
        # The load zone modulates inner-race impacts once a turn, and a ball's once a cage turn.
        spacings = {"inner": 1.0, "ball": orders.ftf}
        for fault, order in zip(FAULTS, fault_orders(orders), strict=True):
            named = fault in diagnosis.faults
            name, colour = f"{fault_name(fault)} {order:.2f}×", COLOURS[fault]
            lines = _harmonics(order, _SYMBOLS[fault])
            traces.append(_lines(lines, name, colour, shown=named))
            if fault in spacings:
                offsets = [side * spacings[fault] for side in (-2, -1, 1, 2)]
                sidebands = {line + offset: "" for line in list(lines)[:3] for offset in offsets}
                sideband = _lines(sidebands, name, colour, shown=named, height=0.6, dash="dot")
                traces.append(sideband | {"showlegend": False})
            if not set(diagnosis.faults) & set(FAULTS):
                first = _lines({order: _SYMBOLS[fault]}, "Fault rates", colour, shown=True)
                traces.append(first | {"showlegend": False})
    if diagnosis.state == State.STATE_UNKNOWN and diagnosis.levels.unexplained_order:
        order = diagnosis.levels.unexplained_order
        lines = _harmonics(order, f"{order:.2f}×")
        traces.append(
            _lines(lines, f"Unexplained {order:.2f}×", "#6b3fc4", shown=True, height=0.84)
        )
    shaft = {float(order): "" for order in range(1, int(last_order) + 1)}
    return [*traces, _lines(shaft, "Shaft orders", "#7a8594", shown=False, dash="dot")]


def _harmonics(order: float, symbol: str) -> dict[float, str]:
    return {order: symbol} | {order * n: f"×{n}" for n in range(2, HARMONICS + 1)}


def _lines(
    labels: dict[float, str],
    name: str,
    colour: str,
    *,
    shown: bool,
    height: float = 0.92,
    dash: str = "dash",
) -> Plotly:
    return {
        "name": name,
        "legendgroup": name,
        "visible": shown or "legendonly",
        "mode": "lines+text",
        "x": [x for order in labels for x in (order, order, None)],
        "y": [0, height, None] * len(labels),
        "text": [text for label in labels.values() for text in ("", label, "")],
        "textposition": "top center",
        "textfont": {"color": colour, "size": 11},
        "line": {"color": colour, "width": 1, "dash": dash},
        "yaxis": "y2",
        "hoverinfo": "skip",
    }
