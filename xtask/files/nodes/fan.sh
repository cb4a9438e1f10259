#!/bin/sh
# A site's own check, which fails while there is a file for its node beside it.
if [ -e "$(dirname "$0")/broken-$HPCSITE_NODE" ]; then
    echo 'fan 2 has stopped'
    exit 1
fi
