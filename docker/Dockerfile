# From the top of the repository: docker build -f docker/Dockerfile -t ringmux .

FROM debian:bookworm-slim AS base
COPY scripts/install scripts/packages.txt /src/scripts/

FROM base AS build
RUN /src/scripts/install build deb
COPY . /src
WORKDIR /src
RUN cmake --preset release && cmake --build --preset release --target package

FROM base
# The image's own config has bundled pools. They must listen beyond the container's loopback.
RUN --mount=from=build,source=/src/build,target=/build \
    /src/scripts/install bundled \
    && apt-get install -qq --no-install-recommends /build/ringmux_*.deb \
    && rm -rf /var/lib/apt/lists/* \
    && sed -i 's/127\.0\.0\.1/0.0.0.0/' /etc/ringmux/ringmux.yml \
    && useradd --uid 10001 --create-home --home-dir /var/lib/ringmux ringmux
USER 10001
EXPOSE 9180 22121 22122
ENTRYPOINT ["ringmux"]
