# One image for every service and job. It has no torch: models are served by ONNX Runtime.
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY shared shared
COPY services services
RUN python -m venv /opt/spallwatch \
    && /opt/spallwatch/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --home-dir /tmp --no-create-home spallwatch \
    && install -d -o spallwatch -g spallwatch /var/lib/spallwatch
COPY --from=build /opt/spallwatch /opt/spallwatch
COPY shared/spallwatch/demo_plant/plant.yaml /usr/share/spallwatch/demo.yaml
ENV PATH=/opt/spallwatch/bin:$PATH
USER 10001:10001
WORKDIR /tmp
ENTRYPOINT ["spallwatch"]
CMD ["--help"]
