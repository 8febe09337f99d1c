# The mesh lab's stack `shop`. Every service has virtual IPs, as Docker's defaults have it.
x-httpd: &httpd
  image: app:1
  hostname: "{{.Node.Hostname}}"
  # After SIGTERM it serves on for two seconds, as the other labs' web service does.
  command:
    - /bin/busybox
    - sh
    - -ec
    - |
      mkdir -p /www/cgi-bin
      echo ok >/www/index.html
      hostname >/www/node
      cat >/www/cgi-bin/api <<'END'
      #!/bin/busybox sh
      printf 'Content-Type: text/plain\r\n\r\n'
      exec wget -qO- http://api:8080/
      END
      chmod +x /www/cgi-bin/api
      trap 'sleep 2; exit 0' TERM
      httpd -f -p 8080 -h /www &
      wait
  # A task gets requests only once it listens. Later checks would only cost time.
  healthcheck:
    test: [CMD, /bin/busybox, wget, -qO-, "http://127.0.0.1:8080/"]
    start_period: 2m
    start_interval: 1s
    interval: 1h

services:
  web:
    <<: *httpd
    ports: ["8080:8080"]
    deploy:
      replicas: 2

  api:
    <<: *httpd
    deploy:
      update_config: { order: start-first }

  agent:
    <<: *httpd
    ports: ["8082:8080"]
    networks: [default, back]
    deploy:
      mode: global

networks:
  default: { attachable: true }
  back:
    driver_opts: { encrypted: "" }
