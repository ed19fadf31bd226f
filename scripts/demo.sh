#!/usr/bin/env bash
# A query, an indexing and a rewrite on the example zoo. Run it with `make demo`.
set -euo pipefail
cd "$(dirname "$0")/.."

say() {
  printf '\n# %s\n' "$1"
}

# Prints a command in a form that can be pasted, then runs it.
show() {
  local word line='$'
  for word in "$@"; do
    if [[ $word == *' '* ]]; then line+=" \"$word\""; else line+=" $word"; fi
  done
  printf '%s\n' "$line"
  "$@"
}

light=$(python -c 'import onnx; print(onnx.__path__[0])')/backend/test/data/light
demo=build/demo
rm -rf $demo
mkdir -p $demo/zoo/light
cp examples/zoo/*.onnxtxt $demo/zoo
cp "$light"/*.onnx $demo/zoo/light
echo "$demo/zoo holds the models of examples/zoo, and the light models of the onnx package."

say 'Query files: which models have grouped convolutions?'
show build/onnxql query $demo/zoo -e 'MATCH (c:Conv) WHERE c.group > 1
    RETURN c.model.name AS model, count(*) AS grouped ORDER BY grouped DESC, model'

say 'Write a pattern as calls: SiLU, in either operand order, and inside the bodies of an If.'
show build/onnxql query $demo/zoo -e 'MATCH m:Mul(x, Sigmoid(x))
    RETURN m.model.name AS model, m.name AS node, x.name AS input ORDER BY model, node'

say 'Index the zoo, and ask the catalog instead of the files: what reads a convolution?'
show build/onnxql index $demo/zoo --db $demo/zoo.db
show build/onnxql query $demo/zoo.db -e 'MATCH (:Conv)-->(n:Op)
    RETURN n.op AS reader, count(*) AS edges ORDER BY edges DESC, reader LIMIT 5'

say 'Rewrite: fuse every SiLU, and look at the result.'
show cat examples/fuse_silu.oql
show build/onnxql rewrite $demo/zoo -f examples/fuse_silu.oql -o $demo/fused
show build/onnxql query $demo/fused -e 'MATCH (g:com.microsoft.QuickGelu)
    RETURN g.model.name AS model, count(*) AS fused ORDER BY model'
