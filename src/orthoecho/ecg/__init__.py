"""Find and label heartbeats in an ECG. A research tool, not a medical device."""

from orthoecho.ecg.classic import ClassicBeatClassifier
from orthoecho.ecg.classifier import BeatClassifier
from orthoecho.ecg.records import Record, read_record, read_records, write_annotations

__all__ = [
    "BeatClassifier",
    "ClassicBeatClassifier",
    "Record",
    "read_record",
    "read_records",
    "write_annotations",
]
