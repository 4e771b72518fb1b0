# For linux/amd64 and linux/arm64. Debian, because Temporal's SDK needs glibc.
ARG NODE_IMAGE=node:24-bookworm-slim

FROM temporalio/temporal:1.7.0 AS temporal

FROM ${NODE_IMAGE} AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --include=dev --ignore-scripts
COPY . .
RUN npm run build && npx tsx scripts/image-files.ts /image

FROM ${NODE_IMAGE}
# Temporal's SDK checks TLS against the system's certificates. tini reaps what a restarted Temporal leaves behind.
RUN apt-get update \
  && apt-get install -y --no-install-recommends ca-certificates tini \
  && rm -rf /var/lib/apt/lists/* \
  && install -d -o 65532 -g 65532 /var/lib/lotse
COPY --from=temporal /usr/local/bin/temporal /usr/local/bin/temporal
COPY --from=build /image/ /
ENV NODE_ENV=production HOME=/var/lib/lotse LOTSE_STATE_DIR=/var/lib/lotse
USER 65532:65532
EXPOSE 8233
ENTRYPOINT ["tini", "--", "lotse"]
