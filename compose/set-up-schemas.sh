#!/bin/sh
# Creates Temporal's two databases, or brings their schemas up to date. It runs before every start of the server.
set -eu

set_up() {
  sql="temporal-sql-tool --plugin postgres12 --endpoint postgres --port 5432 --user temporal --database $1"
  $sql create
  $sql setup-schema --version 0.0
  $sql update-schema --schema-dir "/etc/temporal/schema/postgresql/v12/$2/versioned"
}

set_up temporal temporal
set_up temporal_visibility visibility
