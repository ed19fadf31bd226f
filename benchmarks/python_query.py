"""The twin of `onnxql_bench query`: python_query.py PACKAGE_FOLDER ZOO RUNS scalar|rows QUERY."""

import json
import sys

from measure import best


def main() -> None:
    package_folder, zoo, runs, wanted, text = sys.argv[1:]
    sys.path.insert(0, package_folder)
    import onnxql

    database = onnxql.Database(zoo, threads=1)
    scalar = wanted == "scalar"

    def ask() -> object:
        result = database.query(text)
        return result.scalar() if scalar else len(result)

    print(json.dumps({"answer": ask(), "seconds": best(ask, int(runs))}))


if __name__ == "__main__":
    main()
