"""A fitted model is a list of stages. Predicting, streams, files and export all read that list.

Nothing here imports scikit-learn or pandas.
"""

from orthoecho.stages.average import Average, Floor, Member
from orthoecho.stages.base import Stage, Stages, State
from orthoecho.stages.beats import Beats
from orthoecho.stages.branches import Branches, Pool
from orthoecho.stages.classes import Classes
from orthoecho.stages.delay_line import DelayLine
from orthoecho.stages.echo_state import EchoState
from orthoecho.stages.encode import Encode
from orthoecho.stages.joint import JointTerms
from orthoecho.stages.linear import Affine, Link
from orthoecho.stages.loop import Lags, Loop
from orthoecho.stages.onset import Onset
from orthoecho.stages.polynomial import Polynomial, PolynomialTerms
from orthoecho.stages.smoothing import Smoothing
from orthoecho.stages.state_space import StateSpace
from orthoecho.stages.transform import Transform
from orthoecho.stages.trend_season import TrendSeason

__all__ = [
    "Affine",
    "Average",
    "Beats",
    "Branches",
    "Classes",
    "DelayLine",
    "EchoState",
    "Encode",
    "Floor",
    "JointTerms",
    "Lags",
    "Link",
    "Loop",
    "Member",
    "Onset",
    "Polynomial",
    "PolynomialTerms",
    "Pool",
    "Smoothing",
    "Stage",
    "Stages",
    "State",
    "StateSpace",
    "Transform",
    "TrendSeason",
]
