# From the top of the checkout:
#   docker build -f containers/Dockerfile -t leanplex:0.2.0 .
#   docker build -f containers/Dockerfile -t leanplex:0.2.0-gpu --build-arg EXTRAS=gpu .
FROM python:3.14-slim

# Nextflow needs ps to measure a task.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends procps \
    && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv /opt/leanplex

ENV PATH=/opt/leanplex/bin:$PATH \
    PIP_CERT=/etc/ssl/certs/ca-certificates.crt \
    PIP_DISABLE_PIP_VERSION_CHECK=1 \
    PIP_NO_CACHE_DIR=1

# The dependencies go in with an empty package, so that a change of source reuses this layer.
# The gpu extra brings CUDA as Python packages; the host supplies only the driver.
ARG EXTRAS=
COPY pyproject.toml constraints.txt /usr/src/leanplex/
RUN cd /usr/src/leanplex \
    && mkdir -p src/leanplex \
    && touch README.md src/leanplex/__init__.py \
    && pip install --constraint constraints.txt ".${EXTRAS:+[$EXTRAS]}"

COPY LICENSE README.md /usr/src/leanplex/
COPY src /usr/src/leanplex/src
RUN pip install --no-deps --force-reinstall /usr/src/leanplex

# Tasks run as the calling user, who has no home here.
ENV KERAS_HOME=/tmp/keras \
    MPLCONFIGDIR=/tmp/matplotlib \
    XDG_CACHE_HOME=/tmp/cache

# Google Batch mounts the GPU's driver at this path, and AWS Batch adds what the image asks for.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility

CMD ["leanplex", "--help"]
