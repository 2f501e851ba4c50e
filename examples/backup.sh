#!/bin/sh
# The op `pack` of backup.afsm. It needs `jq` and `tar`.
set -eu
op=$(cat)
# An op that runs again keeps its id, so it writes the same archive and gives the same reply.
archive="backup-$(printf %s "$op" | jq -r .id).tar.gz"
trap 'rm -f "$archive.part"' EXIT
tar -czf "$archive.part" -- "$(printf %s "$op" | jq -r .args.folder)"
mv "$archive.part" "$archive"
jq -cn --arg archive "$archive" '{event: "packed", archive: $archive}'
