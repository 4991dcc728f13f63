"""The reference engine's side of `streamfold._engine`: the twin of `src/bindings`."""

from streamfold.reference.engine.logs import LogPart as LogPart
from streamfold.reference.engine.logs import log as log
from streamfold.reference.engine.records import records as records
from streamfold.reference.engine.response import response as response
from streamfold.reference.engine.tables import batch_schema as batch_schema
from streamfold.reference.engine.tables import batch_stream as batch_stream
from streamfold.reference.engine.tables import batch_values as batch_values
from streamfold.reference.engine.tables import columns as columns
from streamfold.reference.engine.tables import fits as fits
from streamfold.reference.engine.tables import survey as survey
