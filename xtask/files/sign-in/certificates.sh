#!/bin/sh
# Makes two authorities, and a certificate for 127.0.0.1 from the first.
set -eu

new() {
    name=$1
    shift
    openssl req -x509 -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc \
        -subj "/CN=$name" -keyout "$name.key" -out "$name.pem" "$@"
}

new authority
new stranger
new server -CA authority.pem -CAkey authority.key \
    -addext basicConstraints=critical,CA:FALSE -addext subjectAltName=IP:127.0.0.1
