# shellcheck shell=sh
# FOLDER: a job that still runs finds its manifest gone, and deletes the rest itself.
rm -f "$1/manifest.json"
is_running "$1" || rm -rf "$1"
