# Build it from the project's root: docker build -f deploy/Dockerfile -t endcap .
ARG BASE_IMAGE=python:3.11-slim-bookworm

FROM ${BASE_IMAGE} AS build
WORKDIR /source
COPY . .
RUN python3 -m venv /opt/endcap \
    && /opt/endcap/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM ${BASE_IMAGE}
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home endcap \
    && install -d -o endcap -g endcap -m 700 /var/lib/endcap
COPY --from=build /opt/endcap /opt/endcap
ENV PATH=/opt/endcap/bin:$PATH \
    ENDCAP_HOME=/var/lib/endcap \
    BENTOML_DO_NOT_TRACK=True
USER 10001
WORKDIR /home/endcap
VOLUME /var/lib/endcap
EXPOSE 50051 8888
ENTRYPOINT ["endcap"]
CMD ["serve"]
