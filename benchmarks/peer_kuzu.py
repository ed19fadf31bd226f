"""Kuzu, or its successor Ladybug, holding only op types, edges and `group`.

export ZOO TABLES      writes the vertices and edges as Parquet, on every core
copy MODULE TABLES DB  loads them
query MODULE DB        prints the warm time and the answer of each query, as JSON
"""

import importlib
import json
import multiprocessing
import os
import statistics
import sys
import time
from collections import ChainMap
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import onnx
import pyarrow as pa
import pyarrow.parquet as pq

THREADS = len(os.sched_getaffinity(0))
MODELS_PER_FILE = 250
RUNS = 5

QUERIES = {
    "by_op": "MATCH (n:Op) WHERE n.op IS NOT NULL RETURN n.op, count(*)",
    "grouped_conv": "MATCH (c:Op {op: 'Conv'}) WHERE c.grp > 1 RETURN count(*)",
    "nms_gather": "MATCH (:Op {op: 'NonMaxSuppression'})-[:Feeds]->(:Op {op: 'Gather'})"
    " RETURN count(*)",
    "conv_activation": "MATCH (:Op {op: 'Conv'})-[:Feeds]->(a:Op)"
    " WHERE a.op = 'Relu' OR a.op = 'Clip' RETURN count(*)",
    "silu": """
        MATCH (x:Op)-[a:Feeds]->(:Op {op: 'Sigmoid'})-[:Feeds]->(m:Op {op: 'Mul'}),
              (x)-[b:Feeds]->(m)
        WHERE a.port = b.port RETURN count(*)""",
    "gelu": """
        MATCH (x:Op)-[a:Feeds {slot: 0}]->(:Op {op: 'Div'})-[:Feeds]->(:Op {op: 'Erf'})
              -[:Feeds]->(:Op {op: 'Add'})-[:Feeds]->(m:Op {op: 'Mul'}), (x)-[b:Feeds]->(m)
        WHERE a.port = b.port RETURN count(*)""",
    "layer_norm": """
        MATCH (x:Op)-[a:Feeds {slot: 0}]->(:Op {op: 'ReduceMean'})
              -[:Feeds {slot: 1}]->(d:Op {op: 'Sub'}), (x)-[b:Feeds {slot: 0}]->(d),
              (d)-[:Feeds {slot: 0}]->(:Op {op: 'Pow'})
              -[:Feeds {slot: 0}]->(:Op {op: 'ReduceMean'})-[:Feeds]->(:Op {op: 'Add'})
              -[:Feeds]->(:Op {op: 'Sqrt'})-[:Feeds {slot: 1}]->(y:Op {op: 'Div'}),
              (d)-[:Feeds {slot: 0}]->(y)
        WHERE a.port = b.port RETURN count(*)""",
}

Scope = ChainMap[str, tuple[int, int]]


class Tables:
    """Operators, and the inputs of graphs as vertices without an op type. Weights are left out."""

    def __init__(self, first_id: int) -> None:
        self.first_id = first_id
        self.ops: list[str | None] = []
        self.groups: list[int | None] = []
        self.edges: list[tuple[int, int, int, int]] = []

    def add_vertex(self, op: str | None, group: int | None = None) -> int:
        self.ops.append(op)
        self.groups.append(group)
        return self.first_id + len(self.ops) - 1

    def add_graph(self, inputs: Iterable[str], nodes: Iterable[Any], outer: Scope) -> None:
        scope = outer.new_child()
        local = scope.maps[0]
        local.update((name, (self.add_vertex(None), 0)) for name in inputs)
        for node in nodes:
            op = node.op_type
            group = None
            if op == "Conv":
                group = next((a.i for a in node.attribute if a.name == "group"), 1)
            vertex = self.add_vertex(op, group)
            for slot, name in enumerate(node.input):
                if source := local.get(name) or (outer and outer.get(name)):
                    self.edges.append((source[0], vertex, slot, source[1]))
            if op in ("If", "Loop", "Scan"):
                for body in (a.g for a in node.attribute if a.HasField("g")):
                    self.add_graph((each.name for each in body.input), body.node, scope)
            for port, name in enumerate(node.output):
                if name:
                    local[name] = (vertex, port)


def export_batch(number: int, paths: list[Path], folder: Path) -> None:
    tables = Tables(number << 32)
    for path in paths:
        model = onnx.load(path, load_external_data=False)
        tables.add_graph((each.name for each in model.graph.input), model.graph.node, ChainMap())
        for function in model.functions:
            tables.add_graph(function.input, function.node, ChainMap())
    ids = range(tables.first_id, tables.first_id + len(tables.ops))
    vertices = {"id": ids, "op": tables.ops, "grp": pa.array(tables.groups, pa.int32())}
    pq.write_table(pa.table(vertices), folder / f"ops-{number}.parquet")
    sources, readers, slots, ports = zip(*tables.edges, strict=True)
    edges = {"from": sources, "to": readers}
    edges |= {"slot": pa.array(slots, pa.int32()), "port": pa.array(ports, pa.int32())}
    pq.write_table(pa.table(edges), folder / f"edges-{number}.parquet")


def export(zoo: str, tables: str) -> None:
    paths = sorted(Path(zoo).rglob("*.onnx"))
    starts = range(0, len(paths), MODELS_PER_FILE)
    batches = [(n, paths[at : at + MODELS_PER_FILE], Path(tables)) for n, at in enumerate(starts)]
    with multiprocessing.Pool(THREADS) as pool:
        pool.starmap(export_batch, batches, chunksize=1)


def connect(module: str, path: str) -> Any:
    library = importlib.import_module(module)
    return library.Connection(library.Database(path, max_num_threads=THREADS))


def copy(module: str, tables: str, path: str) -> None:
    connection = connect(module, path)
    connection.execute("CREATE NODE TABLE Op(id INT64 PRIMARY KEY, op STRING, grp INT32)")
    connection.execute("CREATE REL TABLE Feeds(FROM Op TO Op, slot INT32, port INT32)")
    connection.execute(f"COPY Op FROM {json.dumps(tables + '/ops-*.parquet')}")
    connection.execute(f"COPY Feeds FROM {json.dumps(tables + '/edges-*.parquet')}")
    connection.execute("CHECKPOINT")


def query(module: str, path: str) -> None:
    connection = connect(module, path)
    for name, text in QUERIES.items():
        rows = connection.execute(text).get_all()
        seconds = []
        for _ in range(RUNS):
            start = time.perf_counter()
            connection.execute(text).get_all()
            seconds.append(time.perf_counter() - start)
        print(json.dumps({"name": name, "rows": rows, "seconds": statistics.median(seconds)}))


if __name__ == "__main__":
    jobs: dict[str, Any] = {"export": export, "copy": copy, "query": query}
    jobs[sys.argv[1]](*sys.argv[2:])
