#!/bin/sh
# Stands in for `onnxql query MODEL ...`: indexes the model, deletes it, and asks the catalog.
set -e
model=$2
shift 2
"$ONNXQL" index "$model" --db "$model.db" > /dev/null
rm "$model"
exec "$ONNXQL" query "$model.db" "$@"
