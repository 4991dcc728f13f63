"""One response, with its deltas."""

from streamfold._engine.decoder import Limits
from streamfold.reference.engine.decoder import Decoder
from streamfold.reference.framing import Input
from streamfold.reference.response.fold import Fold
from streamfold.reference.response.one import OneResponse


def response(
    limits: Limits, http_status: int | None, content_type: str, deltas: bool, stop_at_end: bool, stop_at_fault: bool, /
) -> Decoder:
    source = Input()
    one = OneResponse(source, limits, Fold(http_status, content_type), deltas, (stop_at_end, stop_at_fault))
    return Decoder(source, one)
