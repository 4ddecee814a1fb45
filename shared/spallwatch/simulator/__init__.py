"""A physical model of what an accelerometer on a bearing housing picks up.

Every source is a train of impacts placed by shaft angle, which rings the structure's resonances
and adds to the machine's noise and tones.
"""

from spallwatch.simulator.damage import Damage
from spallwatch.simulator.machine import Machine
from spallwatch.simulator.recording import simulate

__all__ = ["Damage", "Machine", "simulate"]
