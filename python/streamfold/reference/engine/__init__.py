"""The reference engine's side of `streamfold._engine`: the twin of `src/bindings`."""

from streamfold.reference.engine.logs import LogPart as LogPart
from streamfold.reference.engine.logs import log as log
from streamfold.reference.engine.records import reconnection as reconnection
from streamfold.reference.engine.records import records as records
from streamfold.reference.engine.response import response as response
from streamfold.reference.engine.tables import TableReader as TableReader
from streamfold.reference.engine.tables import batch_schema as batch_schema
from streamfold.reference.engine.tables import batch_stream as batch_stream
from streamfold.reference.engine.tables import count_lines as count_lines
from streamfold.reference.engine.tables import documents as documents
from streamfold.reference.engine.tables import unwrapper as unwrapper
from streamfold.reference.engine.tables import widened as widened
