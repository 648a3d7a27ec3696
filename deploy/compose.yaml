# Untested: this file has not been run. Set the four variables below, then: docker compose up
x-replica: &replica
  build: { context: .., dockerfile: deploy/Dockerfile }
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  environment:
    DATABASE_URL: postgres://trunkline:${DATABASE_PASSWORD:?}@database/trunkline
    PUBLIC_URL: ${PUBLIC_URL:?}
    TRUNKLINE_KEY: ${TRUNKLINE_KEY:?}
    TRUNKLINE_TOKEN: ${TRUNKLINE_TOKEN:?}
  volumes:
    - ./team.json:/etc/trunkline/team.json:ro
  depends_on:
    database: { condition: service_healthy }

services:
  replica-1: *replica
  replica-2: *replica

  balancer:
    image: nginx:stable
    restart: unless-stopped
    ports: ["127.0.0.1:8080:8080"]
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
    depends_on: [replica-1, replica-2]

  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: trunkline
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: pg_isready -h 127.0.0.1 -U trunkline
      interval: 2s

volumes:
  database:
