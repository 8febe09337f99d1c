# shellcheck shell=sh
# Adds zstd, the tools for extended attributes, and /opt/postgres.tar: an image of Debian's PostgreSQL.
apt-get install -y --no-install-recommends zstd attr acl postgresql-common
echo 'create_main_cluster = false' >>/etc/postgresql-common/createcluster.conf
apt-get install -y --no-install-recommends postgresql

mkdir -p /opt/postgres/usr/bin /opt/postgres/etc /opt/postgres/tmp /opt/postgres/data
cd /opt/postgres || exit
ln -s usr/bin bin
ln -s usr/lib lib
ln -s usr/lib64 lib64
for program in postgres initdb psql pg_dump; do
  path=$(echo /usr/lib/postgresql/*/bin/$program)
  ldd "$path" | grep -o '/[^ ]*' | sed 's|^/lib|/usr/lib|' | xargs cp --parents -L -t . "$path"
  ln -s "$path" usr/bin/
done
cp --parents -a -t . /usr/share/postgresql /usr/share/zoneinfo /usr/bin/busybox \
  /usr/lib/postgresql/*/lib/plpgsql.so /usr/lib/postgresql/*/lib/dict_snowball.so
for applet in sh sleep seq; do ln -s busybox "usr/bin/$applet"; done
echo 'postgres:x:999:999::/data:/bin/sh' >etc/passwd
chmod 1777 tmp
install -d -o 999 -g 999 -m 700 data
cat >usr/bin/serve <<'END'
#!/bin/sh -e
[ -s /data/PG_VERSION ] || initdb --no-sync --auth trust --locale C --encoding SQL_ASCII /data
echo 'host all all all trust' >>/data/pg_hba.conf
exec postgres -D /data -k /tmp -h '*' -c jit=off -c shared_buffers=8MB
END
chmod +x usr/bin/serve
tar -cf /opt/postgres.tar .
rm -r /opt/postgres
