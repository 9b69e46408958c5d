FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
# The demo's gateway has to be reachable from outside the container. Its origin stays on loopback.
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /out/edge ./cmd/edge \
 && mkdir -p /out/site /out/run \
 && cp -r conf lua /out/site/ \
 && sed -i 's/listen 127.0.0.1:8080;/listen 8080;/' /out/site/conf/edge.conf

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/edge /usr/local/bin/edge
COPY --from=build /out/site /srv/edge
COPY --from=build --chown=65532:65532 /out/run /srv/edge/run
USER 65532:65532
WORKDIR /srv/edge
EXPOSE 8080
STOPSIGNAL SIGQUIT
ENTRYPOINT ["/usr/local/bin/edge"]
CMD ["-c", "conf/edge.conf"]
