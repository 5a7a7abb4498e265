# The image of a sweep's workers on Kubernetes. `build` gives it `probe` and `uv` for x86_64 Linux.
# Its Python is only for uv: scripts run on a base of their own.
ARG BASE=python:3.13-slim@sha256:cf50a4f6ac4f026458b08d5222023d700ac806410dff5e9ca8728fa44f2b850f
FROM $BASE
COPY probe uv /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["probe"]
