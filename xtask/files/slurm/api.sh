#!/bin/sh
# Calls the API at $PORTAL with $TOKEN: a method, a path, and perhaps a body. A refusal fails.
set -eu

status=0
answer=$(curl -sS --fail-with-body --oauth2-bearer "$TOKEN" -H "Idempotency-Key: $(date +%s%N)" \
    -X "$1" ${3:+--json "$3"} "$PORTAL/api/v1$2") || status=$?
printf '%s\n' "$answer" >&$((status == 0 ? 1 : 2))
exit $status
