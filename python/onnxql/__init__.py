"""A graph database for ONNX models: query, rewrite, index, audit and compare them.

>>> import onnxql
>>> for conv, in onnxql.query("zoo/", "MATCH (c:Conv) WHERE c.group > $n RETURN c", n=1):
...     print(conv.model.name, conv.name, conv.inputs[1].numpy().std())
"""

from onnxql import _native
from onnxql._database import Database
from onnxql._errors import (
    Error,
    ModelError,
    OnnxqlWarning,
    ParseError,
    Place,
    QueryError,
    RunError,
    StoppedError,
    UsageError,
)
from onnxql._functions import IndexSummary, audit, diff, index, query, rewrite, shipped_scripts
from onnxql._inputs import Verify
from onnxql._pieces import Edge, Graph, Model, Operator, Piece, Tensor
from onnxql._result import Picture, Result, Row

__version__ = _native.version

__all__ = [
    "Database",
    "Edge",
    "Error",
    "Graph",
    "IndexSummary",
    "Model",
    "ModelError",
    "OnnxqlWarning",
    "Operator",
    "ParseError",
    "Picture",
    "Piece",
    "Place",
    "QueryError",
    "Result",
    "Row",
    "RunError",
    "StoppedError",
    "Tensor",
    "UsageError",
    "Verify",
    "audit",
    "diff",
    "index",
    "query",
    "rewrite",
    "shipped_scripts",
]
