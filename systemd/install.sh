#!/bin/sh
# Installs or upgrades Forebay on this machine. As root: systemd/install.sh [--with-servers] [EXECUTABLE]
# --with-servers, on a first install, also sets up the distribution's PostgreSQL and RabbitMQ, and starts Forebay.
# With DESTDIR set, it only lays the files out under that folder.
set -eu

fail() {
    echo "$*" >&2
    exit 1
}

with_servers=false
executable=
for argument; do
    case $argument in
    --with-servers) with_servers=true ;;
    -*) fail "Usage: $0 [--with-servers] [EXECUTABLE]" ;;
    *) executable=$argument ;;
    esac
done

here=$(dirname "$0")
executable=${executable:-$here/../dist/forebay}
program=${DESTDIR:-}/usr/local/bin/forebay
settings=${DESTDIR:-}/etc/forebay
config=$settings/config.toml
units=${DESTDIR:-}/etc/systemd/system

[ -f "$executable" ] || fail "$executable does not exist; \`make binary\` builds it."
[ -n "${DESTDIR:-}" ] || [ "$(id -u)" = 0 ] || fail "Run this as root."
[ -z "${DESTDIR:-}" ] || ! $with_servers || fail "--with-servers changes this machine, so it cannot go with DESTDIR."
install -D -m 755 "$executable" "$program.new"
trap 'rm -f "$program.new"' EXIT

for each in "${DESTDIR:-}"/etc/forebay-clients/*/config.toml; do
    [ ! -e "$each" ] || "$program.new" check --config "$each" >/dev/null
done

first=false
if [ -e "$config" ]; then
    "$program.new" check --config "$config" >/dev/null
else
    first=true
    install -d -m 700 "$settings"
    "$program.new" init --config "$config" >/dev/null
fi
# A configuration that names its servers is left alone, so running this again is harmless.
if $with_servers && grep -q '^#\[database\]' "$config" && ! grep -q '^\[database\]' "$config"; then
    "$here/install-servers.sh" "$config"
fi

# By rename, since the running daemon still reads the old file.
mv -f "$program.new" "$program"
install -D -m 644 -t "$units" "$here/forebay.service" "$here/forebay.socket" "$here/forebay-worker@.service"
# forebay@NAME is a separate deployment, with its own user, folder and group. A drop-in gives its socket a port.
sed -e 's|^Description=.*|&, for %i|' -e 's|forebay\.socket|forebay@%i.socket|' \
    -e 's|/etc/forebay\b|/etc/forebay-clients/%i|' -e 's|=forebay-config$|=forebay-config-%i|' \
    -e 's|^DynamicUser=yes|&\nUser=forebay-%i|' "$here/forebay.service" >"$units/forebay@.service"
sed -e 's|^Description=.*|&, for %i|' -e '/^ListenStream=/d' "$here/forebay.socket" >"$units/forebay@.socket"
chmod 644 "$units/forebay@.service" "$units/forebay@.socket"
[ -z "${DESTDIR:-}" ] || exit 0

# Only the service is in this group. Files that are added to the folder later get the group too.
groupadd --system --force forebay-config
chgrp -R forebay-config "$settings"
chmod -R g+rX "$settings"
chmod g+s "$settings"

systemctl daemon-reload
systemctl try-restart 'forebay@*.service'
if $with_servers; then
    systemctl enable --quiet forebay.socket forebay.service
    systemctl restart forebay.service
    "$program" check --live --config "$config"
    echo "Forebay is running. Add your forms to $config, then: systemctl reload forebay"
elif $first; then
    echo "Edit $config, then: systemctl enable --now forebay.socket forebay.service"
else
    systemctl try-restart forebay.service
    echo "Installed $("$program" --version)."
fi
