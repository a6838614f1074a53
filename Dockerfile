FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /stormwatch . && mkdir -p -m 1777 /root-fs/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
# replay keeps a past window in /tmp.
COPY --from=build /root-fs/ /
COPY --from=build /stormwatch /stormwatch
USER 65532:65532
ENTRYPOINT ["/stormwatch"]
