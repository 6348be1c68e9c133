"""Follows a recipe for real, and checks that TensorFlow then loads every CUDA library from the new environment.

    python -m tests.compat.follow_recipe FOLDER [REQUIREMENT...]

It downloads about 1.5 GB into FOLDER, and needs micromamba (which stands in for conda) and a C compiler. The driver
is a stand-in, which is enough for TensorFlow to list a GPU and load its libraries; nothing runs on a GPU.
"""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from gpuwhy.api.compat import compat
from tests.machine.standin import build_driver

OLD_REPOSITORY = ["tensorflow-gpu==1.15.0", "keras", "scipy", "tqdm"]
LIBRARIES = ["cudart", "cublas", "cufft", "curand", "cusolver", "cusparse", "cudnn"]
CONDA = """
set -e
eval "$(micromamba shell hook -s bash)"
conda() { micromamba "$@"; }
"""
PROGRAM = """
import os, sys
import tensorflow as tf
assert tf.config.experimental.list_physical_devices("GPU"), "TensorFlow lists no GPU"
mapped = {line.split()[-1] for line in open("/proc/self/maps")}
for name in sys.argv[1:]:
    paths = [path for path in mapped if "/lib%s.so" % name in path]
    if name == "curand" and not paths:  # Later releases don't use it, and list no GPU if one that they use is missing.
        continue
    assert paths and all(path.startswith(sys.prefix) for path in paths), (name, paths)
    print("loaded", os.path.relpath(paths[0], sys.prefix))
"""
# What the era's pins are for: a recurrent layer, and a model saved and loaded again.
ON_THE_CPU = """
import os, tempfile
import tensorflow as tf
model = tf.keras.Sequential([tf.keras.layers.LSTM(2, input_shape=(3, 1))])
path = os.path.join(tempfile.mkdtemp(dir="."), "model.h5")
model.save(path)
print("TensorFlow", tf.__version__, "saved and loaded", tf.keras.models.load_model(path).count_params(), "weights")
"""


def main(folder, *lines):
    repository = Path(folder).resolve() / "old-repository"
    repository.mkdir(parents=True, exist_ok=True)
    (repository / "requirements.txt").write_text("\n".join(lines or OLD_REPOSITORY))
    commands = compat(requirements=repository, gpu="Tesla T4", driver="535.104.05").facts["install"]
    print(commands, flush=True)
    driver = build_driver(repository.parent / "driver")
    checks = [
        f'LD_LIBRARY_PATH={shlex.quote(str(driver))}"${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}" '
        + shlex.join(["python", "-c", PROGRAM, *LIBRARIES]),
        "CUDA_VISIBLE_DEVICES= " + shlex.join(["python", "-c", ON_THE_CPU]),
    ]
    variables = {"MAMBA_ROOT_PREFIX": str(repository.parent / "conda"), "MAMBA_ALWAYS_YES": "true"}
    inherited = {name: value for name, value in os.environ.items() if name not in ("LD_LIBRARY_PATH", "PYTHONPATH")}
    script = "\n".join([CONDA, commands, *checks])
    return subprocess.run(["bash", "-c", script], cwd=repository, env={**inherited, **variables}).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
