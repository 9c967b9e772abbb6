# Needs RETENTIA_TOKEN and SERVICE_PASSWORD in .env; see docs/deploy.md.
name: retentia

x-retentia: &retentia
  build: .
  init: true
  restart: unless-stopped
  environment: &environment
    RETENTIA_HOME: /srv/retentia
    RETENTIA_DATA_ROOT: /srv/data
    RETENTIA_DATABASE_URL: postgresql://retentia:${SERVICE_PASSWORD:?set it in .env}@postgres:5432/retentia
    RETENTIA_BROKER_URL: redis://:${SERVICE_PASSWORD:?set it in .env}@redis:6379/0
    # With STORAGE_URL in .env, and the s3 profile, the files lie in the service s3 and the home is only a cache.
    RETENTIA_STORAGE_URL: "${STORAGE_URL:-}"
    AWS_ENDPOINT_URL: http://s3:8333
    AWS_ACCESS_KEY_ID: retentia
    AWS_SECRET_ACCESS_KEY: ${SERVICE_PASSWORD:?set it in .env}
  volumes:
    - ${HOME_FOLDER:-home}:/srv/retentia
    - ${DATA_FOLDER:-./data}:/srv/data:ro
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

x-worker: &worker
  <<: *retentia
  command: [retentia, worker]
  stop_grace_period: 1m # Time to checkpoint.
  healthcheck:
    test: [CMD, retentia, worker, --check]
    interval: 1m
    start_period: 1m

services:
  postgres:
    image: postgres:17
    user: postgres
    restart: unless-stopped
    environment:
      POSTGRES_USER: retentia
      POSTGRES_PASSWORD: ${SERVICE_PASSWORD:?set it in .env}
    volumes: [database:/var/lib/postgresql/data]
    ports: ["${SERVICE_ADDRESS:-127.0.0.1}:5432:5432"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, retentia]
      interval: 5s

  redis:
    image: redis:8
    user: redis
    restart: unless-stopped
    # It keeps nothing: what there is to do is in PostgreSQL.
    command: [redis-server, --port, "6379", --bind, 0.0.0.0, --save, "", --requirepass, "${SERVICE_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${SERVICE_PASSWORD:?set it in .env}
    ports: ["${SERVICE_ADDRESS:-127.0.0.1}:6379:6379"]
    healthcheck:
      test: [CMD, redis-cli, -e, -p, "6379", ping]
      interval: 5s

  s3:
    image: chrislusf/seaweedfs:4.18
    profiles: [s3]
    user: seaweed
    restart: unless-stopped
    entrypoint: []
    # Its other parts ask for no password, so they listen only inside the container.
    command:
      [weed, server, -dir=/data, -ip=127.0.0.1, -master.peers=none, -master.telemetry=false, -master.volumeSizeLimitMB=1024,
       -volume.max=0, -s3, -s3.ip.bind=0.0.0.0, -s3.port=8333, -s3.port.iceberg=0]
    environment:
      AWS_ACCESS_KEY_ID: retentia
      AWS_SECRET_ACCESS_KEY: ${SERVICE_PASSWORD:?set it in .env}
    volumes: [objects:/data]
    ports: ["${SERVICE_ADDRESS:-127.0.0.1}:8333:8333"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      start_period: 30s

  migrate:
    <<: *retentia
    command: [retentia, migrate]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }
      s3: { condition: service_healthy, required: false }

  api:
    <<: *retentia
    command: [retentia, serve, --host, 0.0.0.0, --port, "8000", --no-worker]
    environment:
      <<: *environment
      RETENTIA_TOKEN: ${RETENTIA_TOKEN:?set it in .env}
      # A proxy on this machine arrives from Docker's gateway. Believe what it says of each client's address.
      FORWARDED_ALLOW_IPS: ${FORWARDED_ALLOW_IPS:-127.0.0.1,172.16.0.0/12}
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/')"]
      interval: 15s
      start_period: 30s

  worker: *worker

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: all, capabilities: [gpu] }]

volumes:
  database:
  home:
  objects:
