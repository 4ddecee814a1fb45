# Kafka, PostgreSQL, the seven services and the demo plant:
#
#   docker compose up --build --detach
#   docker compose exec gateway cat /var/lib/spallwatch/write-token
#
# Then open http://127.0.0.1:8080 and give it the token. The first start makes the secrets.
name: spallwatch

x-spallwatch: &spallwatch
  build: .
  pull_policy: build
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment: &environment
    SPALLWATCH_KAFKA_BOOTSTRAP: kafka:9092
    SPALLWATCH_KAFKA_PARTITIONS: "6"
    SPALLWATCH_RETENTION_BYTES: "268435456"
    SPALLWATCH_DATABASE_URL: postgresql://spallwatch@postgres:5432/spallwatch
    SPALLWATCH_PLANT: /usr/share/spallwatch/demo.yaml
    SPALLWATCH_PROBE_PORT: "9100"

x-service: &service
  <<: *spallwatch
  restart: unless-stopped
  stop_grace_period: 30s
  mem_limit: 1g
  depends_on: &after-topics
    topics: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as u; u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:9100/readyz')"]
    interval: 5s
    timeout: 5s
    start_period: 2m

services:
  secrets:
    <<: *spallwatch
    network_mode: none
    volumes: ["secrets:/var/lib/spallwatch"]
    entrypoint: [sh, -ec]
    command:
      - |
        cd /var/lib/spallwatch
        for name in database-password read-token write-token; do
          [ -s $$name ] || python -c 'import secrets; print(secrets.token_hex(24))' > $$name
        done

  kafka:
    image: apache/kafka:4.3.1
    restart: unless-stopped
    env_file: k8s/overlays/trial/kafka.properties
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/9092"]
      interval: 3s
      start_period: 2m

  postgres:
    image: postgres:17
    restart: unless-stopped
    depends_on:
      secrets: {condition: service_completed_successfully}
    environment:
      POSTGRES_USER: spallwatch
      POSTGRES_PASSWORD_FILE: /var/lib/spallwatch/database-password
    volumes: ["postgres:/var/lib/postgresql/data", "secrets:/var/lib/spallwatch:ro"]
    healthcheck:
      # Over TCP, because the server that initialises the database listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=spallwatch]
      interval: 3s
      start_period: 2m

  topics:
    <<: *spallwatch
    command: [topics]
    depends_on:
      kafka: {condition: service_healthy}

  migrate:
    <<: *spallwatch
    volumes: &secrets ["secrets:/var/lib/spallwatch:ro"]
    entrypoint: [sh, -ec]
    command:
      - PGPASSWORD=$$(cat /var/lib/spallwatch/database-password) exec spallwatch migrate
    depends_on:
      postgres: {condition: service_healthy}

  acquisition: {<<: *service, command: [serve, acquisition]}
  transform: {<<: *service, command: [serve, transform]}
  openset: {<<: *service, command: [serve, openset]}
  cases: {<<: *service, command: [serve, cases]}
  tfr: {<<: *service, command: [serve, tfr]}
  fusion: {<<: *service, command: [serve, fusion]}

  gateway:
    <<: *service
    volumes: *secrets
    entrypoint: [sh, -ec]
    command:
      - |
        cd /var/lib/spallwatch
        export PGPASSWORD=$$(cat database-password)
        export SPALLWATCH_READ_TOKENS=$$(cat read-token) SPALLWATCH_WRITE_TOKENS=$$(cat write-token)
        exec spallwatch serve gateway
    environment:
      <<: *environment
      SPALLWATCH_HOST: 0.0.0.0
      SPALLWATCH_HTTP_PORT: "8080"
      SPALLWATCH_GRPC_PORT: "50051"
      SPALLWATCH_RETENTION_DAYS: "1"
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:50051:50051"]
    depends_on:
      <<: *after-topics
      migrate: {condition: service_completed_successfully}

  demo-plant:
    <<: *spallwatch
    restart: unless-stopped
    volumes: *secrets
    entrypoint: [sh, -ec]
    command:
      - SPALLWATCH_TOKEN=$$(cat /var/lib/spallwatch/write-token) exec spallwatch simulate gateway:50051
    depends_on:
      gateway: {condition: service_healthy}

volumes:
  secrets:
  kafka:
  postgres:
