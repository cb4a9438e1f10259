#!/bin/sh
# The machine behind a simulated BMC: chassis.sh NODE get WHAT, or NODE set WHAT VALUE.
case $2 in
get) echo "$3:$(cat "$1.$3" 2> /dev/null || echo 0)" ;;
set)
    echo "$4" > "$1.$3"
    echo "$1 $3 $4 $(date +%s%3N)" >> orders
    ;;
esac
