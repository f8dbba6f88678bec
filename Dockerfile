FROM mambaorg/micromamba:2 AS tools
USER root
COPY environment.yml .
RUN micromamba create --yes --prefix /opt/tools --override-channels --channel conda-forge \
  $(sed -nE 's/^  - ((terraform|opentofu|terragrunt|tflint|conftest|git-lfs|valkey-server)[<=>].*)/\1/p' environment.yml)

# A clone has src/ and a lock file. The npm package has dist/, and npm never packs a lock file.
FROM node:22-bookworm-slim AS build
WORKDIR /app
COPY package*.json ./
RUN if [ -f package-lock.json ]; then npm ci --ignore-scripts; else npm install --omit=dev --ignore-scripts; fi
COPY . .
RUN if [ -d src ]; then rm -rf dist && npx tsc && node scripts/bundle-page.mjs && npm prune --omit=dev --ignore-scripts; fi

FROM node:22-bookworm-slim
RUN apt-get update \
  && apt-get install -y --no-install-recommends bubblewrap ca-certificates git openssh-client tini \
  && rm -rf /var/lib/apt/lists/*
COPY --from=tools /opt/tools /opt/tools
COPY --from=build /app/node_modules /opt/tfchat/node_modules
COPY --from=build /app/dist /opt/tfchat/dist
COPY package.json environment.yml manifest.yml tfchat.schema.json /opt/tfchat/
RUN chmod +x /opt/tfchat/dist/cli/main.js \
  && ln -s /opt/tfchat/dist/cli/main.js /usr/local/bin/tfchat \
  && install -d -o node -g node -m 700 /data

ENV PATH=$PATH:/opt/tools/bin NODE_ENV=production TFCHAT_DATA_DIR=/data PORT=3000
USER node
# Mount tfchat.yml here. The sandbox needs the --security-opt flags in docs/setup.md.
WORKDIR /etc/tfchat
VOLUME /data
EXPOSE 3000
HEALTHCHECK CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.PORT}/healthz`).then((r) => process.exit(r.ok ? 0 : 1))"]
# Engine processes are detached from the bot, so an init process has to reap them.
ENTRYPOINT ["tini", "--", "tfchat"]
CMD ["start"]
