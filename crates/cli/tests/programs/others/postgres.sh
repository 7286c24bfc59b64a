#!/usr/bin/env bash
# A server under pgbench. It refuses to run as root.
set -euo pipefail
tools=$(echo /usr/lib/postgresql/*/bin)
export PGHOST=$PWD PGUSER=owner PGDATABASE=postgres
"$tools"/initdb --no-sync -U owner -D data >/dev/null
"$tools"/pg_ctl -D data -l server.log -o "-k $PWD -c listen_addresses=" start >/dev/null
trap '"$tools"/pg_ctl -D data stop' EXIT
"$tools"/pgbench -i -q 2>/dev/null
"$tools"/pgbench -c 4 -j 2 -t 500 | grep -E 'processed|failed'
"$tools"/psql -Atc 'select sum(abalance) = (select sum(delta) from pgbench_history) from pgbench_accounts'
