# Needs no editing. To change a setting, copy .env.example to .env.
name: siren

x-siren: &siren
  build:
    context: .
    dockerfile: docker/Dockerfile
  init: true
  volumes:
    - data:/data
    - secrets:/secrets
  environment:
    SIREN_HOME: /data
    SIREN_SECRETS_DIR: /secrets
    # The password is read from the secrets folder.
    SIREN_DATABASE_URL: postgresql://siren@postgres:5432/siren
    SIREN_REDIS_URL: redis://redis:6379/0
    SIREN_WORKERS: ${SIREN_WORKERS:-2}
    SIREN_RECIPE: ${SIREN_RECIPE:-live}
    SIREN_OPTIONS: ${SIREN_OPTIONS:-}
    SIREN_CRON: ${SIREN_CRON:-0 3 * * *}
    SIREN_TIMEZONE: ${SIREN_TIMEZONE:-UTC}
    SIREN_SCALE: ${SIREN_SCALE:-}
    SIREN_LIKE_ABOVE: ${SIREN_LIKE_ABOVE:-}
    # An empty one has the service's own default.
    SIREN_EVENTS: ${SIREN_EVENTS:-}
    SIREN_EVENT_RETENTION_DAYS: ${SIREN_EVENT_RETENTION_DAYS:-}
    SIREN_NEW_ITEM_SHARE: ${SIREN_NEW_ITEM_SHARE:-}
    SIREN_IMPRESSIONS: ${SIREN_IMPRESSIONS:-}
    SIREN_IMPRESSION_RETENTION_DAYS: ${SIREN_IMPRESSION_RETENTION_DAYS:-}
    SIREN_ATTRIBUTION_HOURS: ${SIREN_ATTRIBUTION_HOURS:-}

x-lasting: &lasting
  restart: unless-stopped
  logging:
    driver: local # rotates

services:
  secrets:
    <<: *siren
    command: [siren, keys, init, --database-password]

  postgres:
    <<: *lasting
    image: postgres:18
    shm_size: 512mb
    # Through a shell, which works out how many connections the workers and commands need.
    command:
      - sh
      - -c
      - >-
        exec docker-entrypoint.sh postgres -c shared_buffers=512MB -c max_wal_size=4GB
        -c max_connections=$$((60 + 20 * ${SIREN_WORKERS:-2}))
    environment:
      POSTGRES_USER: siren
      POSTGRES_DB: siren
      POSTGRES_PASSWORD_FILE: /secrets/database_password
    volumes:
      - postgres:/var/lib/postgresql
      - secrets:/secrets:ro
    depends_on:
      secrets:
        condition: service_completed_successfully
    healthcheck:
      # Over TCP, which the temporary server of the first start does not listen on.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=siren]
      interval: 5s
      start_period: 60s

  redis:
    <<: *lasting
    image: redis:8
    command: [redis-server, --save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

  api:
    <<: [*siren, *lasting]
    command: [siren, serve, --host, 0.0.0.0, --port, "8000"]
    ports:
      - ${SIREN_ADDRESS:-127.0.0.1}:${SIREN_PORT:-8000}:8000
    stop_grace_period: 30s
    depends_on:
      postgres:
        condition: service_healthy
      redis:
        condition: service_healthy
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.urlopen("http://127.0.0.1:8000/health/ready", timeout=3)
      interval: 10s
      start_period: 30s

  scheduler:
    <<: [*siren, *lasting]
    command: [siren, schedule]
    depends_on:
      postgres:
        condition: service_healthy
    healthcheck:
      test: [CMD-SHELL, find /data/scheduler.alive -mmin -2 | grep -q .]
      interval: 30s
      start_period: 30s

volumes:
  data:
  postgres:
  secrets:
