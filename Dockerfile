FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN python -m venv /opt/adjudge && /opt/adjudge/bin/pip install --no-cache-dir '.[postgres]'

FROM python:3.11-slim
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --create-home adjudge \
    && install -d -o adjudge -g adjudge /project /project/.adjudge /cache
COPY --from=build /opt/adjudge /opt/adjudge
ENV PATH=/opt/adjudge/bin:$PATH \
    ADJUDGE_DIR=/project \
    ADJUDGE_CACHE=/cache/graphs \
    HF_HOME=/cache/hub
USER 10001
WORKDIR /project
EXPOSE 8700
# The first start downloads the models before it opens the port.
HEALTHCHECK --interval=10s --timeout=5s --start-period=10m \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1:8700'); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["adjudge"]
CMD ["serve", "--host", "0.0.0.0", "--drain", "5"]
