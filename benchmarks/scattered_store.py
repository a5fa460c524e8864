"""`swathe status` on the same runs in one file and in many: `scattered_store.py [FILES [RUNS_A_FILE]]`."""

import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from measuring import Bench, timed

import swathe
from swathe.campaign import parquet

MODEL = "def run(params, seed):\n    return {'y': params['x'] + seed % 7}\n"


def rewrite(store, version, files):
    paths = store.run_files(version)
    about = parquet.provenance_of(pq.ParquetFile(paths[0]), paths[0])
    runs = pa.concat_tables(pq.read_table(path).replace_schema_metadata() for path in paths)
    for path in paths:
        path.unlink()
        store.receipt(path).unlink()
    for number in range(files):
        size = len(runs) // files
        path = paths[0].with_name(f"{number}-{files}.parquet")
        parquet.write(path, runs.slice(number * size, size), about, sealed=True)
        store.give_receipt(path)


if __name__ == "__main__":
    files, each = map(int, [*sys.argv[1:], *["2000", "10"][len(sys.argv) - 1 :]])
    study = {"model": {"python": "model.py:run"}, "parameters": {"x": {"min": 0, "max": 1}}}
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), study | {"designs": {"main": {"kind": "random", "size": files * each}}}, MODEL)
        swathe.run(bench.path, results=bench.results)
        for count in (1, files):
            rewrite(bench.workspace.store, bench.workspace.fingerprint, count)
            seconds = min(timed("swathe", "status", bench.path, "--results", bench.results)[0] for _ in range(3))
            print(f"{files * each:,} runs in {count:,} files: {seconds:.2f} s")
