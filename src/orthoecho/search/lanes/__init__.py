"""The fast path of a sweep: points that differ only in β, γ and φ share the lanes of a vector.

Arrays here end in an axis of eight lanes, one for each point.
"""

from orthoecho.search.lanes.scoring import lane_names, score_in_lanes, suits_lanes

__all__ = ["lane_names", "score_in_lanes", "suits_lanes"]
