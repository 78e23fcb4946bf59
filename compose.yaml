# See docs/deployment.md. The API listens only once a key exists:
#   docker compose run --rm api keys create admin --role admin
name: protolvq

x-protolvq: &protolvq
  image: protolvq
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  depends_on:
    postgres:
      condition: service_healthy
  volumes:
    - data:/data
  environment:
    PROTOLVQ_DATABASE_URL: ${PROTOLVQ_DATABASE_URL:-postgresql://protolvq@postgres/protolvq}
    # Apart from the URL, so that any character may stand in it.
    PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD, for example in .env}
    # Passed on where set, in the shell or in .env. Without a storage URL, models are kept in the shared volume.
    PROTOLVQ_STORAGE_URL:
    PROTOLVQ_DEMO:
    PROTOLVQ_LOG_LEVEL:
    PROTOLVQ_ALLOW_UNAUTHENTICATED:
    PROTOLVQ_ALLOWED_HOSTS:
    PROTOLVQ_ROOT_PATH:
    # A path in the containers; docs/webhooks.md shows how to mount the file.
    PROTOLVQ_WEBHOOK_CA_FILE:
    PROTOLVQ_MAX_UPLOAD_BYTES:
    PROTOLVQ_MAX_OBJECTS:
    PROTOLVQ_MAX_FEATURES:
    PROTOLVQ_MAX_CLASSES:
    PROTOLVQ_MAX_BATCH_ROWS:
    PROTOLVQ_MAX_QUEUED_JOBS:
    PROTOLVQ_MAX_WAITING_REQUESTS:
    PROTOLVQ_MAX_JOB_SECONDS:
    PROTOLVQ_MAX_PARSE_SECONDS:
    PROTOLVQ_MAX_STALL_SECONDS:
    PROTOLVQ_MAX_RESULT_SECONDS:
    PROTOLVQ_MAX_RESULT_BYTES:
    PROTOLVQ_MAX_MEMORY_BYTES:
    PROTOLVQ_MODEL_CACHE_BYTES:
    PROTOLVQ_JOB_THREADS:
    PROTOLVQ_MAX_JOB_STARTS:
    PROTOLVQ_WORKER_TIMEOUT_SECONDS:
    AWS_ENDPOINT_URL:
    AWS_ENDPOINT_URL_S3:
    AWS_REGION:
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_SESSION_TOKEN:

services:
  api:
    <<: *protolvq
    build: .
    # Compose would otherwise first look for an image of this name in a public registry.
    pull_policy: build
    command: [serve, --workers, "0"]
    ports:
      - ${PROTOLVQ_PUBLISH:-127.0.0.1:8000}:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health/ready', timeout=8)"]
      interval: 15s
      timeout: 10s
      start_period: 60s

  worker:
    <<: *protolvq
    # The image is the one that api builds.
    pull_policy: never
    command: [worker]
    healthcheck:
      test: [CMD, protolvq, worker, --check]
      interval: 30s
      timeout: 20s
      start_period: 60s

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: protolvq
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD, for example in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, protolvq]
      interval: 5s
      retries: 12

volumes:
  data:
  postgres:
