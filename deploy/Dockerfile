# From the top of the repository: docker build -f deploy/Dockerfile -t fanbus:0.1.0 .

FROM debian:bookworm-slim AS base
# For the health checks: the smallest HTTP client that Debian has.
RUN apt-get update \
    && apt-get install -y --no-install-recommends busybox \
    && rm -rf /var/cache/apt/* /var/lib/apt/lists/*


FROM base AS build
WORKDIR /src
# A layer of its own, so that a change to the sources does not fetch the compiler again.
COPY scripts/lib.sh scripts/
RUN bash -c '. scripts/lib.sh && need_packages "${build_packages[@]}" dpkg-dev file && need_libraft'
COPY . .
RUN deploy/debian/build


# The load balancer of docker-compose.yml.
FROM base AS balancer
RUN apt-get update \
    && apt-get install -y --no-install-recommends haproxy \
    && rm -rf /var/cache/apt/* /var/lib/apt/lists/*
COPY --chmod=644 deploy/compose/haproxy.cfg /etc/haproxy/
USER haproxy
CMD ["haproxy", "-W", "-db", "-f", "/etc/haproxy/haproxy.cfg"]


FROM base AS fanbus
COPY --from=build /src/build/package/fanbus_*.deb /tmp/
# A fixed number, which Kubernetes needs and volumes keep. A new volume takes its folder's owner.
RUN useradd --uid 10001 --home-dir /var/lib/fanbus --shell /usr/sbin/nologin fanbus \
    && install -d -o fanbus -g fanbus -m 700 /var/lib/fanbus /run/fanbus \
    && apt-get update \
    && apt-get install -y --no-install-recommends /tmp/fanbus_*.deb lmdb-utils \
    && rm -rf /var/cache/apt/* /var/lib/apt/lists/* /tmp/fanbus_*.deb
USER 10001:10001
WORKDIR /var/lib/fanbus
# With this address a node does not start until it has a password, or allow-anonymous.
ENV FANBUS_BIND=0.0.0.0
EXPOSE 6379
ENTRYPOINT ["fanbus"]
