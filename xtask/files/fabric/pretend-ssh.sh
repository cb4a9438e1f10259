#!/bin/bash
# Runs a command here, under the name of the host that ssh would have run it on.
host=$1
shift
exec unshare --uts bash -c "hostname $host && $*"
