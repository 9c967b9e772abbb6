FROM python:3.12-slim

# PyPI's torch brings its own CUDA libraries, so this one image serves the API, CPU workers and GPU workers.
# For a much smaller image with no GPU support: --build-arg PIP_EXTRA_INDEX_URL=https://download.pytorch.org/whl/cpu
ARG PIP_EXTRA_INDEX_URL=
# Triton, and so torch.compile on a GPU, needs a C compiler.
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev && rm -r /var/lib/apt/lists
COPY . /tmp/retentia
RUN pip install --no-cache-dir /tmp/retentia && rm -r /tmp/retentia

RUN useradd --create-home --uid 1000 retentia && install -d -o retentia /srv/retentia /srv/data
USER retentia
WORKDIR /srv/retentia
ENV RETENTIA_HOME=/srv/retentia
CMD ["retentia", "serve", "--host", "0.0.0.0"]
