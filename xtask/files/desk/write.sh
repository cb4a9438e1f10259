#!/bin/sh
# write FROM TO SUBJECT TEXT [HEADER]: sends a mail through the lab's server, as a person would.
set -eu
{
    printf 'From: %s@example.org\nTo: %s@example.org\nSubject: %s\n' "$1" "$2" "$3"
    printf 'Message-ID: <%s@example.org>\n%s\n\n%s\n' "$(date +%s%N)" "${5:-X-Mailer: curl}" "$4"
} | curl -sS --crlf --upload-file - --mail-from "$1@example.org" --mail-rcpt "$2@example.org" \
    "smtp://127.0.0.1:$SMTP_PORT/example.org"
