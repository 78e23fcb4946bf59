# See docs/deployment.md. The API listens only once a key exists:
#   docker compose run --rm api keys create admin --role admin
name: protolvq

x-protolvq: &protolvq
  build: .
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
    PROTOLVQ_DATABASE_URL: postgresql://protolvq@postgres/protolvq
    # Apart from the URL, so that any character may stand in it.
    PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD, for example in .env}
    # Passed on where set. Without them, models are kept in the shared volume.
    PROTOLVQ_STORAGE_URL:
    AWS_ENDPOINT_URL:
    AWS_REGION:
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:

services:
  api:
    <<: *protolvq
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
