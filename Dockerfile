# For linux/amd64 and linux/arm64. scripts/image/main.ts builds this without a registry, on bases that it makes itself.

# Debian, because Temporal's SDK needs glibc.
ARG BASE_IMAGE=debian:trixie-slim
# With node and npm under /usr/local.
ARG NODE_IMAGE=node:24-trixie-slim
# With /usr/local/bin/temporal.
ARG TEMPORAL_IMAGE=temporalio/temporal:1.8.2

FROM ${TEMPORAL_IMAGE} AS temporal

FROM ${NODE_IMAGE} AS build
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends binutils
# Node without npm: the program, its licence, and the libraries that it loads from beside it.
RUN mkdir /runtime && cp --parents --dereference --target-directory=/runtime /usr/local/bin/node \
  $(find /usr/local -maxdepth 1 -name LICENSE) $(ldd /usr/local/bin/node | grep -o '/usr/local/[^ ]*')
# Every new control plane waits for this image, and debugging symbols would be a tenth of it.
RUN find /runtime -type f ! -name LICENSE -exec strip --strip-unneeded {} +
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --include=dev --ignore-scripts --no-audit
COPY . .
RUN npm run build && npx tsx scripts/image-files.ts /image \
  && find /image -name '*.node' -exec strip --strip-unneeded {} +

FROM ${BASE_IMAGE}
# Temporal's SDK checks TLS against the system's certificates. tini reaps what a restarted Temporal leaves behind.
# The address agent runs iproute2's ip.
RUN apt-get update \
  && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ca-certificates iproute2 tini \
  && rm -rf /var/lib/apt/lists/* /var/cache/apt/* \
  && install -d -o 65532 -g 65532 /var/lib/lotse
COPY --from=temporal /usr/local/bin/temporal /usr/local/bin/temporal
COPY --from=build /runtime/ /
COPY --from=build /image/ /
ENV PATH=/usr/local/bin:/usr/bin:/usr/sbin NODE_ENV=production HOME=/var/lib/lotse LOTSE_STATE_DIR=/var/lib/lotse
# The Kubernetes client's node-fetch calls url.parse, and Node's warning would be the log's one line that is no JSON.
ENV NODE_OPTIONS=--disable-warning=DEP0169
# glibc would keep freed memory for each of Node's threads, about 20 MB in all.
ENV MALLOC_ARENA_MAX=1
# glibc's own first value. Unless it is set, glibc raises it, and then keeps about 14 MB of large blocks that were freed.
ENV MALLOC_MMAP_THRESHOLD_=131072
USER 65532:65532
EXPOSE 8233
ENTRYPOINT ["tini", "--", "lotse"]
