# release.sh sets the variables.
name: edge
version: ${VERSION}
arch: ${ARCH}
section: httpd
priority: optional
maintainer: The edge project
homepage: https://github.com/edge/edge
license: MIT
description: |-
  gateway that keeps a site up under overload
  It runs an existing nginx.conf and OpenResty Lua policies, and adds
  limits, circuit breakers, fallbacks, queues and a waiting room.
recommends: [ca-certificates, logrotate]
umask: 0o022
contents:
  - {src: "${TREE}/edge", dst: /usr/bin/edge, expand: true}
  - {src: packaging/edge.service, dst: /usr/lib/systemd/system/edge.service}
  - {src: packaging/default, dst: /etc/default/edge, type: config|noreplace}
  - {src: packaging/logrotate, dst: /etc/logrotate.d/edge, type: config|noreplace}
  - {src: packaging/edge.conf, dst: /etc/edge/edge.conf, type: config|noreplace}
  - {src: conf/mime.types, dst: /etc/edge/mime.types, type: config|noreplace}
  - {src: conf/pages, dst: /usr/share/edge/pages, type: tree}
  - {src: conf/recipes, dst: /usr/share/edge/recipes, type: tree}
  - {src: lua/policies, dst: /usr/share/edge/policies, type: tree}
  - {src: docs, dst: /usr/share/doc/edge, type: tree}
  - {src: LICENSE, dst: /usr/share/doc/edge/copyright}
  - {dst: /var/lib/edge, type: dir}
  - {dst: /var/log/edge, type: dir}
scripts:
  postinstall: packaging/postinst
  preremove: packaging/prerm
