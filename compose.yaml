# Two servers on one PostgreSQL ledger. See docs/deployment.md.
name: adjudge

x-server: &server
  build: .
  environment:
    ADJUDGE_LEDGER: postgresql://adjudge@postgres/adjudge
    PGPASSWORD: ${POSTGRES_PASSWORD:?Choose a password for the ledger}
    ADJUDGE_API_KEY: ${ADJUDGE_API_KEY:?Choose a key for callers}
    ADJUDGE_ADMIN_KEY: ${ADJUDGE_ADMIN_KEY:?Choose a key for the owner}
  volumes:
    - ${ADJUDGE_PROJECT:-./examples/support}/decisions:/project/decisions:ro
    # - ${ADJUDGE_PROJECT}/adjudge.yaml:/project/adjudge.yaml:ro
    - private:/project/.adjudge
    - cache:/cache
  depends_on:
    postgres: {condition: service_healthy}
  init: true # so that a server which is still loading can be stopped
  stop_grace_period: 30s # more than --drain and --grace together
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  one:
    <<: *server
    ports: ["127.0.0.1:8700:8700"]
  two:
    <<: *server
    ports: ["127.0.0.1:8701:8700"]
  postgres:
    image: postgres:15
    user: postgres
    environment:
      POSTGRES_USER: adjudge
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Choose a password for the ledger}
    volumes:
      - ledger:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: while it first sets itself up, it answers on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, adjudge]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  ledger:
  private:
  cache:
