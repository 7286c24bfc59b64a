#!/usr/bin/env bash
# An interactive shell on a terminal stops, continues and interrupts its jobs.
set -euo pipefail
await() { until grep -q "$1" screen 2>/dev/null; do sleep 0.05; done; }
{
    echo "sh -c 'echo run\"\"ning; exec sleep 600'"
    await running && printf '\032' && await Stopped
    echo 'bg; jobs' && await Running
    echo 'kill -INT %1; wait %1; echo "sta""tus $?"; exit'
    await 'status [0-9]'
} | script --quiet --flush --return --command 'bash --norc -i' screen >/dev/null
grep -oE 'Stopped|Running|status [0-9]+' screen | sort -u
