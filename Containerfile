FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked -p cloudup

FROM docker.io/library/debian:bookworm-slim
# ssh delivers keys to control-plane machines, and needs an account of its own.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 65532 --no-create-home cloudup
COPY --from=build /src/target/release/cloudup /usr/local/bin/cloudup
USER 65532
ENTRYPOINT ["cloudup"]
