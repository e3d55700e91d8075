FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY zcor zcor
COPY app app
COPY models models
COPY training training
RUN python -m venv /opt/zcor \
    && /opt/zcor/bin/pip install --no-cache-dir --constraint constraints.txt ".[postgres]"

FROM python:3.11-slim-bookworm
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home --home-dir /var/cache/zcor zcor \
    && install -d -o zcor -g zcor -m 700 /var/cache/zcor /var/lib/zcor/store /var/lib/zcor/state
# The install belongs to root, so the service cannot change its own code.
COPY --from=build /opt/zcor /opt/zcor
ENV PATH=/opt/zcor/bin:$PATH \
    XDG_CACHE_HOME=/var/cache/zcor \
    XDG_CONFIG_HOME=/var/cache/zcor \
    NUMBA_CACHE_DIR=/var/cache/zcor/kernels \
    ZCOR_STORE=/var/lib/zcor/store \
    ZCOR_STATE=/var/lib/zcor/state
COPY examples /opt/zcor/examples
USER 10001
WORKDIR /var/cache/zcor
# Training the demo model, loading it and scoring the examples compile the kernels, so no start has to.
RUN ZCOR_STATE=/tmp/warm/state zcor serve --demo --check \
    && zcor score /opt/zcor/examples/tables --demo --output /tmp/warm/scores.parquet \
    && zcor score /opt/zcor/examples/batch.json --demo --output /tmp/warm/scores.csv \
    && rm -rf /tmp/warm
ENV ZCOR_HOST=0.0.0.0
EXPOSE 8000
# On another kind of processor than the image was built on, the first start compiles again.
HEALTHCHECK --interval=10s --timeout=8s --start-period=3m \
    CMD ["python", "-c", "import http.client, os, sys; p = os.getenv('ZCOR_PORT', ''); c = http.client.HTTPConnection('127.0.0.1', int(p) if p.isdecimal() else 8000, timeout=7); c.request('GET', '/readyz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["zcor"]
CMD ["serve"]
