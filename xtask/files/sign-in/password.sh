#!/bin/bash
# Sends $PORTAL's sign-in form with a name and a password, as a new browser would.
# Prints the status, and then who is signed in or why nobody is.
set -euo pipefail

rm -f cookies
visit() { curl -sSL --cacert authority.pem -b cookies -c cookies "$@" "$PORTAL/login"; }

csrf=$(visit | grep -oP 'name="csrf" value="\K[^"]+')
visit -o page -w '%{http_code} ' -d "csrf=$csrf" --data-urlencode "name=$1" --data-urlencode "password=$2"
grep -oP '(class="who"[^>]*>|role="alert"><strong[^>]*>)\K[^<]+' page
