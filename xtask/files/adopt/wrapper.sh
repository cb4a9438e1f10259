#!/bin/sh
# Linked under the name of each of Slurm's commands. It notes the call, and passes it on.
name=$(basename "$0")
echo "$name $*" >> "$(dirname "$0")/log"
exec "/usr/bin/$name" "$@"
