# One Slack process and any number of workers around one store.
#
# Put tfchat.yml beside this file, and the variables below in .env (make REDIS_PASSWORD and
# TFCHAT_SECRET_KEY with `openssl rand -hex 32`). Give the workers their way to git and to your cloud,
# as under `worker` below. Then: docker compose up --detach --scale worker=3
name: tfchat

x-environment: &environment
  REDIS_URL: redis://:${REDIS_PASSWORD:?}@store:6379
  TFCHAT_SECRET_KEY: ${TFCHAT_SECRET_KEY:?}
  GITHUB_API_URL: ${GITHUB_API_URL:-}
  GITHUB_TOKEN: ${GITHUB_TOKEN:-}
  GITHUB_APP_ID: ${GITHUB_APP_ID:-}
  GITHUB_APP_PRIVATE_KEY: ${GITHUB_APP_PRIVATE_KEY:-}

x-config: &config ./tfchat.yml:/etc/tfchat/tfchat.yml:ro

x-tfchat: &tfchat # If you copy this file elsewhere, set TFCHAT_SOURCE to the folder that has the Dockerfile.
  build: ${TFCHAT_SOURCE:-.}
  restart: unless-stopped
  # /data is each container's own volume: a data folder cannot be shared.
  volumes:
    - *config
  depends_on:
    store:
      condition: service_healthy

services:
  store:
    image: valkey/valkey:9
    restart: unless-stopped
    command:
      - valkey-server
      - --requirepass
      - ${REDIS_PASSWORD:?}
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory-policy
      - noeviction
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?}
    volumes:
      - store:/data
    healthcheck:
      test: valkey-cli ping | grep -q PONG
      interval: 5s

  slack:
    <<: *tfchat
    command: start --role slack
    environment:
      <<: *environment
      SLACK_BOT_TOKEN: ${SLACK_BOT_TOKEN:?}
      SLACK_APP_TOKEN: ${SLACK_APP_TOKEN:-}
      SLACK_SIGNING_SECRET: ${SLACK_SIGNING_SECRET:-}
      GITHUB_WEBHOOK_SECRET: ${GITHUB_WEBHOOK_SECRET:-}
    # For webhooks or Slack's HTTP mode, put a proxy with TLS in front of this port.
    ports:
      - 127.0.0.1:3000:3000

  # For another pool, copy this service and give it that pool's name, its own env_file and its own home folder.
  worker:
    <<: *tfchat
    command: start --role worker
    environment:
      <<: *environment
      TFCHAT_POOLS: default
    # Cloud variables such as AWS_ACCESS_KEY_ID, and each ${NAME} of tfchat.yml. The Slack process gets none.
    env_file:
      - path: worker.env
        required: false
    # The workers' home folder, which uid 1000 must own: .ssh with a key and known_hosts, .gitconfig, .aws and so on.
    volumes:
      - *config
      - ./worker-home:/home/node:ro
    deploy:
      replicas: 2
    # Longer than shutdown_grace_seconds, so that Docker never kills an apply.
    stop_grace_period: 12m
    # Docker's defaults forbid the namespaces that bubblewrap needs. Without these, the worker does not start.
    # A host with Ubuntu 24.04 or later also needs the AppArmor profile in docs/security.md.
    security_opt:
      - seccomp=unconfined
      - apparmor=unconfined
      - systempaths=unconfined

volumes:
  store:
