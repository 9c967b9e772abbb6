#!/usr/bin/env bash
# The CUDA tests, the benchmark, and the paper's CIFAR-10 run on the given .npz. Run it again to resume that run.
# It uses the Python that it finds, which needs the engine's libraries and pytest, and none of the server's.
set -euo pipefail
data=$(realpath "${1:?give the path of CIFAR-10 as an .npz file: make gpu-check DATA=cifar10.npz}")
python=${PYTHON:-python3}
cd "$(dirname "$0")/.."

"$python" -c 'import sys, torch; sys.exit(not torch.cuda.is_available() and "This needs a CUDA device.")'
rm -rf build/lib build/gpu-check/packages
"$python" -m pip install --quiet --no-deps --no-build-isolation --target build/gpu-check/packages .
export PYTHONPATH=$PWD/build/gpu-check/packages${PYTHONPATH:+:$PYTHONPATH}

"$python" -m pytest -q -m gpu tests/worker/engine/test_trainer.py tests/worker/engine/test_tuning.py
[ -s build/gpu-check/speed.md ] || { "$python" benchmarks/speed.py --device cuda | tee build/gpu-check/speed.part; mv build/gpu-check/speed.{part,md}; }
"$python" -m retentia.cli train --preset paper-cifar10 --set "data.source=$data" --set train.device=cuda \
  --out build/gpu-check/paper-cifar10
echo "The paper has Acc 93.14 and Fgt 0.12."
