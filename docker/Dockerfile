FROM python:3.14-slim

# The default torch for Linux is a CUDA build of several GB.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1

WORKDIR /src
COPY constraints.txt ./
# That index may lack the pinned versions of what torch needs, so the next install adds those.
RUN pip install --no-deps --constraint constraints.txt --index-url "$TORCH_INDEX" torch
COPY pyproject.toml README.md ./
COPY client client
COPY migrations migrations
COPY model model
COPY service service
RUN pip install --constraint constraints.txt ".[s3]"

# A new named volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --create-home siren && install -d -o siren -g siren -m 700 /data /secrets
USER siren
WORKDIR /data
ENV SIREN_HOME=/data SIREN_SECRETS_DIR=/secrets PYTHONUNBUFFERED=1
EXPOSE 8000
CMD ["siren", "serve", "--host", "0.0.0.0"]
