# Build it from the project's root:
#   docker build -f deploy/Dockerfile -t endcap .
#   docker build -f deploy/Dockerfile -t endcap-serving --target serving .
ARG BASE_IMAGE=python:3.11.13-slim-bookworm

FROM ${BASE_IMAGE} AS runtime
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 endcap \
    && useradd --uid 10001 --gid 10001 --home-dir /var/lib/endcap --shell /usr/sbin/nologin endcap
# A new volume takes the owner and mode of the folder that it is mounted on.
RUN install -d -o endcap -g endcap -m 700 /var/lib/endcap \
    && install -d -o endcap -g endcap -m 750 /secrets/tokens /secrets/metrics /secrets/redis /secrets/grafana \
    && install -d /data
ENV PATH=/opt/endcap/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    ENDCAP_HOME=/var/lib/endcap \
    ENDCAP_GRPC=0.0.0.0:50051 \
    ENDCAP_HTTP=0.0.0.0:8888 \
    ENDCAP_HEALTH=0.0.0.0:8889 \
    BENTOML_DO_NOT_TRACK=True
USER 10001:10001
WORKDIR /data
VOLUME /var/lib/endcap
EXPOSE 50051 8888 8889
ENTRYPOINT ["endcap"]
CMD ["serve"]

# The libraries have stages of their own, so that a change to the source installs none of them again.
FROM ${BASE_IMAGE} AS tools
ENV PIP_NO_CACHE_DIR=1
WORKDIR /source
COPY pyproject.toml constraints.txt deploy/requirements.py ./
RUN python3 -m venv /opt/tools && /opt/tools/bin/pip install --constraint constraints.txt hatchling

FROM tools AS serving-libraries
ARG EXTRAS="postgres s3 traces"
RUN python3 -m venv --without-pip /opt/endcap \
    && python3 requirements.py serving ${EXTRAS} > requirements.txt \
    && /opt/tools/bin/pip --python /opt/endcap/bin/python install --constraint constraints.txt -r requirements.txt

FROM serving-libraries AS all-libraries
RUN python3 requirements.py all > requirements.txt \
    && /opt/tools/bin/pip --python /opt/endcap/bin/python install --constraint constraints.txt -r requirements.txt

FROM tools AS package
COPY . .
RUN /opt/tools/bin/hatchling build --target wheel \
    && python3 -m venv --without-pip /opt/endcap \
    && /opt/tools/bin/pip --python /opt/endcap/bin/python install --no-deps dist/*.whl

# Serves and follows promotions. It cannot read exports or build a Bento.
FROM runtime AS serving
COPY --from=serving-libraries /opt/endcap /opt/endcap
COPY --from=package /opt/endcap /opt/endcap

FROM runtime AS full
COPY --from=all-libraries /opt/endcap /opt/endcap
COPY --from=package /opt/endcap /opt/endcap
