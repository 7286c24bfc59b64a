#!/usr/bin/env bash
# Workers that drop their rights, before and after a reload.
set -euo pipefail
configure() {
    cat >nginx.conf <<END
user nobody nogroup; worker_processes 2; daemon off; pid nginx.pid; error_log error.log; events {}
http { access_log off; server { listen unix:$PWD/nginx.sock; return 200 "$1\n"; } }
END
}
await() { until [[ "$(curl -s --unix-socket nginx.sock http://localhost/)" == "$1" ]]; do sleep 0.05; done; }
configure first
/usr/sbin/nginx -p "$PWD" -c nginx.conf -e error.log &
await first
configure second
kill -HUP $!
await second
kill -QUIT $!
wait $!
echo "errors: $(cat error.log)"
