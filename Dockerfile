FROM rust:1.95-bookworm AS build
RUN apt-get update && apt-get install --yes --no-install-recommends cmake libclang-dev
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin podpack

# The `cc` image has the C++ runtime that HiGHS needs.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/target/release/podpack /usr/local/bin/podpack
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/podpack"]
