# One image for the four demo nodes and the liop command; the container's command picks one.

FROM node:24 AS engine
WORKDIR /engine
# A node checks the engine's hash at every start.
RUN npm pack --silent --ignore-scripts @jitl/quickjs-wasmfile-release-sync@0.32.0 \
 && tar -xzf ./*.tgz \
 && mkdir out \
 && cp package/dist/emscripten-module.wasm out/quickjs.wasm \
 && cp package/LICENSE out/quickjs.LICENSE \
 && chmod 644 out/*

FROM golang:1.26 AS build
ENV CGO_ENABLED=0 GOFLAGS=-trimpath
WORKDIR /src
COPY go.mod go.sum ./
# The large dependencies, fetched and compiled in a layer that a change of source leaves alone.
RUN go build \
    github.com/cloudflare/circl/kem/xwing \
    github.com/dop251/goja/parser \
    github.com/jackc/pgx/v5/stdlib \
    github.com/libp2p/go-libp2p \
    github.com/libp2p/go-libp2p-kad-dht \
    github.com/libp2p/go-libp2p-pubsub \
    github.com/modelcontextprotocol/go-sdk/mcp \
    github.com/parquet-go/parquet-go \
    github.com/spf13/cobra \
    github.com/tetratelabs/wazero \
    github.com/trinodb/trino-go-client/trino \
    github.com/xuri/excelize/v2 \
    golang.org/x/text/collate \
    google.golang.org/grpc \
    modernc.org/sqlite
COPY agent agent
COPY nodes nodes
COPY shared shared
RUN go build -ldflags='-s -w' -o /out/app/ ./nodes/... ./agent/cmd/liop && mkdir /out/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=engine /engine/out/ /app/
COPY LICENSE /app/
# A new volume takes its owner from this folder.
COPY --from=build --chown=65532:65532 /out/data /data
COPY --from=build /out/app/ /app/
USER 65532:65532
ENV PATH=/app HOME=/data LIOP_LISTEN_HOST=0.0.0.0
EXPOSE 3000 4000 50051
CMD ["nexus"]
