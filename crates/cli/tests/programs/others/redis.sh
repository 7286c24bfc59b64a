#!/usr/bin/env bash
# Saves in the background under load, and reads the data back after a restart.
set -euo pipefail
ask() { redis-cli -s redis.sock "$@"; }
start() {
    redis-server --port 0 --unixsocket redis.sock --save '' --logfile redis.log &
    until [[ "$(ask ping 2>/dev/null)" == PONG ]]; do sleep 0.05; done
}
start
for round in 1 2 3; do
    ask eval "for n = 1, 30000 do redis.call('set', 'key:$round:' .. n, string.rep('x', n % 300)) end" 0
    ask bgsave
    redis-benchmark -s redis.sock -n 5000 -t incr -q >/dev/null
    until ask info persistence | grep -c bgsave_in_progress:0 >/dev/null; do sleep 0.05; done
    ask info persistence | grep last_bgsave_status
done
ask shutdown nosave
wait $!
start
ask dbsize
ask shutdown nosave
wait $!
