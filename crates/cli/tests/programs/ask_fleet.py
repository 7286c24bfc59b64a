"""ask_fleet.py MANUAL TREE QUERY...: prints as JSON what the manual's queries and the others give, in both DuckDB and Spark."""

import json
import re
import sys
from decimal import Decimal
from pathlib import Path

import duckdb
from pyspark.sql import SparkSession

manual, tree, *more = sys.argv[1:]
queries = re.findall(r"```sql\n(.*?)```", Path(manual).read_text(), re.DOTALL) + more
builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").config("spark.sql.shuffle.partitions", "1")
spark = builder.config("spark.driver.bindAddress", "127.0.0.1").config("spark.driver.host", "127.0.0.1").getOrCreate()
for folder in Path(tree).iterdir():
    name = folder.name.split(".")[-1]
    duckdb.read_parquet(f"{folder}/*.parquet", union_by_name=True).create_view(name)
    if any(re.search(rf"\b{re.escape(name)}\b", query) for query in queries):
        spark.read.option("mergeSchema", "true").parquet(str(folder)).createOrReplaceTempView(name)


def plain(rows):
    return [[int(value) if isinstance(value, Decimal) else value for value in row] for row in rows]


answers = [plain(duckdb.sql(query).fetchall()) for query in queries]
for query, answer in zip(queries, answers, strict=True):
    assert plain(spark.sql(query).collect()) == answer, query
print(json.dumps(answers))
