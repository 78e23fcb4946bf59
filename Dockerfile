ARG BASE=python:3.12-slim

FROM ${BASE} AS build
RUN python3 -m venv /tools && /tools/bin/pip install --no-cache-dir uv
WORKDIR /source
COPY pyproject.toml uv.lock README.md ./
COPY core core
COPY service service
RUN UV_PROJECT_ENVIRONMENT=/opt/protolvq /tools/bin/uv sync --frozen --no-dev --no-editable --no-cache \
    --compile-bytecode --python python3

FROM ${BASE}
RUN useradd --uid 10001 --create-home protolvq && install -d -o protolvq -m 700 /data
COPY --from=build /opt/protolvq /opt/protolvq
# numba compiles for the processor that it runs on, so its cache is written at run time, as matplotlib's is.
ENV PATH=/opt/protolvq/bin:$PATH PROTOLVQ_DATA_DIR=/data PROTOLVQ_HOST=0.0.0.0 NUMBA_CACHE_DIR=/data/kernels \
    MPLCONFIGDIR=/data/matplotlib
USER 10001
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["protolvq"]
CMD ["serve"]
