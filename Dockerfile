# Any image with Python 3.11 or later, its venv module and useradd will do.
ARG BASE_IMAGE=python:3.11-slim-bookworm

FROM ${BASE_IMAGE} AS source
ENV PIP_NO_CACHE_DIR=1
RUN python -m venv /opt/truthserum
WORKDIR /source
COPY . .

# tokenizers brings a client for downloading models, which a server never does.
FROM source AS serving-libraries
RUN /opt/truthserum/bin/pip install --constraint constraints.txt --requirement requirements-serving.txt \
    && /opt/truthserum/bin/pip install --no-deps . \
    && /opt/truthserum/bin/pip uninstall --yes pip setuptools huggingface_hub hf-xet fsspec filelock

FROM source AS all-libraries
RUN /opt/truthserum/bin/pip install --constraint constraints.txt .

FROM ${BASE_IMAGE} AS runtime
# Bundles are private, so a container may run as the user who trained them, who must be able to write to /data.
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /data truthserum \
    && install --directory --owner truthserum --group truthserum /models \
    && install --directory --owner truthserum --group truthserum --mode 1777 /data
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

# It serves every bundle and looks after the audit store, but it cannot train or read most files.
FROM runtime AS serving
COPY --from=serving-libraries /opt/truthserum /opt/truthserum

FROM runtime AS full
COPY --from=all-libraries /opt/truthserum /opt/truthserum
