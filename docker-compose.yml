# The demo mesh; see docs/mesh.md. The nodes may start in any order, so none depends on another.
name: liop

x-node: &node
  image: liop:local
  pull_policy: never
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Room for what a node keeps only until it stops.
  tmpfs: ["/tmp:size=64m,mode=1777"]
  environment: &environment
    LIOP_NEXUS_URL: http://nexus:3000
    LIOP_DATASET_SCALE: ${LIOP_DATASET_SCALE:-1}
    LIOP_LOG_LEVEL: ${LIOP_LOG_LEVEL:-info}
    LIOP_QUERY_BUDGET: ${LIOP_QUERY_BUDGET:-}
    LIOP_RATE_LIMIT: ${LIOP_RATE_LIMIT:-}
  healthcheck:
    # Each node's program has this mode, and it probes whichever node the container runs.
    test: [CMD, nexus, health]
    interval: 2s
    timeout: 3s
    retries: 3
    start_period: 2m

services:
  nexus:
    <<: *node
    build: . # for all four
    command: [nexus]
    environment:
      <<: *environment
      # The way in for a host that cannot reach containers' own addresses.
      LIOP_ANNOUNCE: /ip4/127.0.0.1/tcp/13001
    ports: ["127.0.0.1:13000:3000", "127.0.0.1:13001:4000"]
    volumes: ["nexus:/data"]
  vault:
    <<: *node
    command: [vault]
    ports: ["127.0.0.1:13013:3000", "127.0.0.1:13003:4000", "127.0.0.1:13011:50051"]
    volumes: ["vault:/data"]
  bank:
    <<: *node
    command: [bank]
    ports: ["127.0.0.1:13014:3000", "127.0.0.1:13004:4000", "127.0.0.1:13021:50051"]
    volumes: ["bank:/data"]
  oracle:
    <<: *node
    command: [oracle]
    ports: ["127.0.0.1:13015:3000", "127.0.0.1:13005:4000", "127.0.0.1:13031:50051"]
    volumes: ["oracle:/data"]

volumes:
  nexus:
  vault:
  bank:
  oracle:
