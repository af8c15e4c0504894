# Any image with Python 3.11 or later, its venv module and useradd will do.
ARG BASE_IMAGE=python:3.11-slim-bookworm

FROM ${BASE_IMAGE} AS build
ENV PIP_NO_CACHE_DIR=1
RUN python -m venv /opt/truthserum
WORKDIR /source
COPY . .
RUN /opt/truthserum/bin/pip install --constraint constraints.txt .

FROM ${BASE_IMAGE}
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /data truthserum \
    && install --directory --owner truthserum --group truthserum /models /data
COPY --from=build /opt/truthserum /opt/truthserum
ENV PATH=/opt/truthserum/bin:$PATH \
    TRUTHSERUM_HOST=0.0.0.0 \
    TRUTHSERUM_PORT=8000 \
    TRUTHSERUM_MODELS=/models \
    TRUTHSERUM_AUDIT_URL=sqlite:////data/audit.db
USER 10001:10001
WORKDIR /data
VOLUME ["/models", "/data"]
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=6s --start-period=30s \
    CMD ["python", "-c", "import http.client, os, sys; server = http.client.HTTPConnection('127.0.0.1', int(os.environ['TRUTHSERUM_PORT']), timeout=5); server.request('GET', '/health/ready'); sys.exit(server.getresponse().status != 200)"]
ENTRYPOINT ["truthserum"]
CMD ["serve"]
