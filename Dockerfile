# Warpglass for a machine that is not Linux: see docs/reference/projects.md.
FROM rust:1-bookworm AS build
COPY . /warpglass
RUN cargo install --locked --path /warpglass/crates/warpglass --root /usr/local

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends g++ make cmake python3-pip \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /usr/local/bin/warpglass /usr/local/bin/
WORKDIR /src
ENTRYPOINT ["warpglass"]
