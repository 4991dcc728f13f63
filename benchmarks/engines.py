"""The query engines on one thread. With no columns they sample their schema, as they do by default."""

from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import chdb
import duckdb
import polars
import pyarrow
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet

from benchmarks.sets import Keys
from benchmarks.timing import Contender

_DATABASE = duckdb.connect(config={"threads": 1})
_ONE_THREAD = pyarrow.json.ReadOptions(use_threads=False)
_SETTINGS = (
    "settings max_threads = 1, input_format_parallel_parsing = 0, output_format_parallel_formatting = 0, "
    "output_format_parquet_parallel_encoding = 0"
)
_TYPES = {
    "python": {"string": str, "int": int, "float": float, "bool": bool},
    "polars": {"string": polars.String, "int": polars.Int64, "float": polars.Float64, "bool": polars.Boolean},
    "pyarrow": {
        "string": pyarrow.string(),
        "int": pyarrow.int64(),
        "float": pyarrow.float64(),
        "bool": pyarrow.bool_(),
    },
    "DuckDB": {"string": "VARCHAR", "int": "BIGINT", "float": "DOUBLE", "bool": "BOOLEAN"},
    "chDB": {
        "string": "Nullable(String)",
        "int": "Nullable(Int64)",
        "float": "Nullable(Float64)",
        "bool": "Nullable(Bool)",
    },
}


def nested(columns: dict[Keys, str], library: str, struct: Callable[[dict[str, Any]], Any]) -> dict[str, Any]:
    """The top-level keys that hold the columns, with their types as a library writes them."""
    inner: dict[str, dict[Keys, str]] = {}
    for (first, *rest), kind in columns.items():
        inner.setdefault(first, {})[tuple(rest)] = kind
    return {
        key: _TYPES[library][within[()]] if () in within else struct(nested(within, library, struct))
        for key, within in inner.items()
    }


def _click(source: str, where: str = "true", form: str = "JSONEachRow", structure: str = "auto") -> Any:
    return chdb.query(f"select * from file('{source}', {form}, '{structure}') where {where} {_SETTINGS}", "ArrowTable")


def tables(path: Path, columns: dict[Keys, str] | None = None) -> dict[str, Contender]:
    """`path` may be a glob."""

    def sql_fields(fields: dict[str, str]) -> str:
        return ", ".join(f'"{key}" {kind}' for key, kind in fields.items())

    schema = duck_columns = arrow_options = structure = None
    if columns:
        schema = nested(columns, "polars", polars.Struct)
        duck_columns = nested(columns, "DuckDB", lambda fields: f"STRUCT({sql_fields(fields)})")
        arrow_schema = pyarrow.schema(nested(columns, "pyarrow", pyarrow.struct))
        arrow_options = pyarrow.json.ParseOptions(explicit_schema=arrow_schema, unexpected_field_behavior="ignore")
        structure = sql_fields(nested(columns, "chDB", lambda fields: f"Tuple({sql_fields(fields)})"))
    duck_query = f"from read_json('{path}'{f', columns={duck_columns}' if columns else ''})"
    return {
        "polars": lambda: polars.read_ndjson(path, schema=schema),
        "DuckDB": lambda: _DATABASE.sql(duck_query).to_arrow_table(),
        "pyarrow": lambda: pyarrow.json.read_json(path, _ONE_THREAD, arrow_options),
        "chDB": lambda: _click(str(path), structure=structure or "auto"),
    }


def filtered(path: Path, keys: Keys, operator: str, value: Any) -> dict[str, Contender]:
    field = reduce(lambda outer, key: outer.struct.field(key), keys[1:], polars.col(keys[0]))
    column = ".".join(f'"{key}"' for key in keys)
    if operator == "contains":
        test, duck, click = (
            field.str.contains(value, literal=True),
            f"contains({column}, {value!r})",
            f"position({column}, {value!r}) > 0",
        )
    else:
        test = getattr(field, {"==": "eq", ">=": "ge", "<": "lt"}[operator])(value)
        duck = click = f"{column} {operator} {value!r}"
    return {
        "polars": lambda: polars.scan_ndjson(path).filter(test).collect(),
        "DuckDB": lambda: _DATABASE.sql(f"from read_ndjson('{path}') where {duck}").to_arrow_table(),
        "chDB": lambda: _click(str(path), click),
    }


def conversions(path: Path, output: Path) -> dict[str, Contender]:
    """To Parquet with zstd, CSV or JSONL, by the output's name."""
    form = output.suffix[1:]
    duck = {"parquet": "format parquet, compression zstd", "csv": "format csv", "jsonl": "format json"}[form]
    click = {"parquet": "Parquet", "csv": "CSVWithNames", "jsonl": "JSONEachRow"}[form]
    insert = f"insert into function file('{output}', {click}) select * from file('{path}', JSONEachRow)"
    sink = {"parquet": "sink_parquet", "csv": "sink_csv", "jsonl": "sink_ndjson"}[form]
    peers: dict[str, Contender] = {
        "polars": lambda: getattr(polars.scan_ndjson(path), sink)(output),
        "DuckDB": lambda: _DATABASE.sql(f"copy (from read_ndjson('{path}')) to '{output}' ({duck})"),
        "chDB": lambda: chdb.query(f"{insert} {_SETTINGS}, engine_file_truncate_on_insert = 1"),
    }
    if form == "parquet":
        peers["pyarrow"] = lambda: pyarrow.parquet.write_table(
            pyarrow.json.read_json(path, _ONE_THREAD), output, compression="zstd"
        )
    elif form == "csv":
        peers["pyarrow"] = lambda: pyarrow.csv.write_csv(pyarrow.json.read_json(path, _ONE_THREAD), output)
    return peers


def descriptions(path: Path) -> dict[str, Contender]:
    """The schema of all the records, not of a sample."""
    return {
        "polars": lambda: polars.scan_ndjson(path, infer_schema_length=None).collect_schema(),
        "DuckDB": lambda: _DATABASE.sql(f"describe from read_ndjson('{path}', sample_size = -1)").fetchall(),
    }


def validations(path: Path) -> dict[str, Contender]:
    return {"DuckDB": lambda: _DATABASE.sql(f"select count(*) from read_ndjson_objects('{path}')").fetchall()}


def unwrapped(path: Path) -> dict[str, Contender]:
    """Of Docker's json-file. Neither joins the pieces of a long line."""

    def with_polars() -> polars.DataFrame:
        lines = polars.read_ndjson(path, schema={"log": polars.String})["log"].str.join()
        return polars.read_ndjson(lines.cast(polars.Binary)[0])

    def with_duckdb() -> Any:
        lines = f"read_ndjson('{path}', columns = {{log: 'VARCHAR'}})"
        [(structure,)] = _DATABASE.sql(
            f"select json_group_structure(log::json) from (from {lines} limit 1000)"
        ).fetchall()
        return _DATABASE.sql(f"select unnest(from_json(log, $1)) from {lines}", params=[structure]).to_arrow_table()

    return {"polars": with_polars, "DuckDB": with_duckdb}
