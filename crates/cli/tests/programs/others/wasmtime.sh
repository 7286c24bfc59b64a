#!/usr/bin/env bash
# A guest that goes out of bounds and one that divides by zero. Both are faults that the engine recovers from.
"$TAILCONE_TOOLS/python/bin/python" - <<'END'
import wasmtime
store = wasmtime.Store()
text = """(module (memory 1)
    (func (export "load") (param i32) (result i32) local.get 0 i32.load)
    (func (export "divide") (param i32) (result i32) i32.const 1 local.get 0 i32.div_s))"""
exports = wasmtime.Instance(store, wasmtime.Module(store.engine, text), []).exports(store)
for name, argument in [("load", 1 << 20), ("divide", 0), ("load", 8)] * 200:
    try:
        print(exports[name](store, argument))
    except wasmtime.Trap as trap:
        print(trap.trap_code)
END
