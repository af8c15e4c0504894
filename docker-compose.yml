name: truthserum

x-truthserum: &truthserum
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

services:
  # Trains the demo model if the volume has no model, and exits.
  train:
    <<: *truthserum
    build: .
    command: [demo, --train-only]
    healthcheck:
      disable: true
    volumes:
      - models:/models

  serve:
    <<: *truthserum
    build:
      context: .
      target: serving
    depends_on:
      train:
        condition: service_completed_successfully
      postgres:
        condition: service_healthy
    environment:
      TRUTHSERUM_AUDIT_URL: postgresql://truthserum@postgres/truthserum
      PGPASSWORD: ${POSTGRES_PASSWORD:-truthserum}
      TRUTHSERUM_API_KEYS: ${TRUTHSERUM_API_KEYS:-}
      TRUTHSERUM_WORKERS: ${TRUTHSERUM_WORKERS:-1}
      # Safe only because the port is published on loopback. Keys, once set, are required all the same.
      TRUTHSERUM_ALLOW_ANONYMOUS: "true"
      # The names by which other containers reach this one.
      TRUTHSERUM_ALLOWED_HOST: serve,truthserum-serve-1,${TRUTHSERUM_ALLOWED_HOST:-}
    ports:
      - 127.0.0.1:${TRUTHSERUM_PORT:-8000}:8000
    volumes:
      - models:/models:ro
    restart: unless-stopped
    # Longer than --request-timeout, so that requests in flight finish.
    stop_grace_period: 35s

  # Not published: only the services above reach it.
  postgres:
    image: postgres:15-bookworm
    environment:
      POSTGRES_USER: truthserum
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-truthserum}
    healthcheck:
      # Over TCP, since the server that first sets the database up listens on its socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=truthserum]
      interval: 2s
      retries: 30
    volumes:
      - audit:/var/lib/postgresql/data
    restart: unless-stopped

volumes:
  models:
  audit:
