# The wheel takes its version from git. What .dockerignore leaves out must not count as a change.
FROM python:3.12 AS wheel
COPY . /src
WORKDIR /src
RUN git ls-files -z --deleted | xargs -0r git update-index --assume-unchanged; pip wheel --no-deps -w /wheels .

FROM python:3.12-slim

# PyPI's torch brings its own CUDA libraries, so this one image serves the API, CPU workers and GPU workers.
# For a much smaller image with no GPU support: --build-arg PIP_EXTRA_INDEX_URL=https://download.pytorch.org/whl/cpu
ARG PIP_EXTRA_INDEX_URL=
# Triton, and so torch.compile on a GPU, needs a C compiler.
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev && rm -r /var/lib/apt/lists
COPY --from=wheel /wheels /tmp/wheels
RUN pip install --no-cache-dir /tmp/wheels/*.whl && rm -r /tmp/wheels

RUN useradd --create-home --uid 1000 retentia && install -d -o retentia -m 700 /srv/retentia /srv/data
USER retentia
WORKDIR /srv/retentia
ENV RETENTIA_HOME=/srv/retentia
CMD ["retentia", "serve", "--host", "0.0.0.0"]
