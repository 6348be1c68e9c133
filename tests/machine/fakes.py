"""Tiny environments shaped like real ones: real interpreters and real ELF files, with no GPU code in them."""

import shutil
import sys
from pathlib import Path

from tests.binary.compile import gpu_code, library

SERIES = f"{sys.version_info.major}.{sys.version_info.minor}"
CUDA_10 = ["cudart", "cublas", "cufft", "curand", "cusolver", "cusparse"]


def venv(folder):
    """A virtual environment with no pip. Gives its site-packages."""
    base = Path(sys.executable).resolve()
    site = folder / f"lib/python{SERIES}/site-packages"
    site.mkdir(parents=True)
    (folder / "bin").mkdir()
    (folder / "bin/python").symlink_to(base)
    (folder / "pyvenv.cfg").write_text(
        f"home = {base.parent}\ninclude-system-site-packages = false\nversion = {SERIES}.0\n"
    )
    return site


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_text(text)
    return path


def copy(source, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    return Path(shutil.copy(source, path))


def register(site, name, version, files=(), requires=()):
    """Write a distribution's metadata, with the files as they are now."""
    info = site / f"{name.replace('-', '_')}-{version}.dist-info"
    write(info / "METADATA", f"Name: {name}\nVersion: {version}\n" + "".join(f"Requires-Dist: {r}\n" for r in requires))
    write(info / "INSTALLER", "pip\n")
    rows = (f"{path.relative_to(site)},sha256={name},{path.stat().st_size}\n" for path in files)
    write(info / "RECORD", "".join(rows))


def cudnn(path, release, source="", **options):
    return library(path, f'const char release[] = "cudnn_version_{release.replace(".", "_")}_1";{source}', **options)


def toolkit(folder):
    """CUDA 10.0 with cuDNN 7.6.5, as its installer lays it out."""
    for stem in CUDA_10:
        library(folder / f"lib64/lib{stem}.so.10.0")
    library(folder / "extras/CUPTI/lib64/libcupti.so.10.0")
    cudnn(folder / "lib64/libcudnn.so.7", "7.6.5")
    write(folder / "version.txt", "CUDA Version 10.0.130\n")
    return folder


def tensorflow(site):
    """tensorflow-gpu 1.15.0, for CUDA 10.0 and cuDNN 7.6.0."""
    home = site / "tensorflow"
    write(home / "__init__.py")
    write(home / "python/platform/build_info.py", "is_cuda_build = True\ncuda_version_number = '10'\n")
    config = {"CUDA": "10.0", "CUDA_LIB": "10.0", "CUDNN": "7"}
    header = "".join(f'#define TF_{key}_VERSION "{value}"\n' for key, value in config.items())
    write(home / "include/external/local_config_cuda/cuda/cuda/cuda_config.h", header)
    source = """struct release { int major, minor, patch; }; __attribute__((weak)) void compare(struct release *);
    void _ZN15stream_executor3gpu12CudnnSupport4InitEv(void) { struct release built = {7, 6, 0}; compare(&built); }"""
    core = library(home / "libtensorflow_framework.so.1", source + gpu_code(35, 60, 70, -70))
    module = library(home / "python/_pywrap_tensorflow_internal.so", "", [core], rpath="$ORIGIN/..")
    register(site, "tensorflow-gpu", "1.15.0", [core, module])


def torch(site):
    """torch 2.7.0+cu126, with its libraries in NVIDIA's wheels."""
    runtime = library(site / "nvidia/cuda_runtime/lib/libcudart.so.12")
    nccl = library(site / "nvidia/nccl/lib/libnccl.so.2", "int ncclCommRegister(void) { return 0; }")
    front = library(
        site / "nvidia/cudnn/lib/libcudnn.so.9", 'const char part[] = "libcudnn_graph.so";', runpath="$ORIGIN"
    )
    parts = [cudnn(front.with_name("libcudnn_graph.so.9"), "9.5.1")]
    parts += [library(front.with_name(f"libcudnn_{part}.so.9")) for part in ("ops", "cnn")]
    wheels = {
        "nvidia-cuda-runtime-cu12": ("12.6.77", [runtime]),
        "nvidia-nccl-cu12": ("2.26.2", [nccl]),
        "nvidia-cudnn-cu12": ("9.5.1.17", [front, *parts]),
    }
    for name, (version, files) in wheels.items():
        register(site, name, version, files)

    home = site / "torch"
    write(home / "__init__.py", "libcudart.so libcudnn.so libnccl.so _preload_cuda_deps(required=False)")
    write(
        home / "version.py", "__all__ = ['cuda', 'hip']\n__version__ = '2.7.0+cu126'\ncuda: str = '12.6'\nhip = None\n"
    )
    source = "int ncclCommRegister(void); int _ZN3c105ErrorC2Ev(void) { return ncclCommRegister(); }"
    code = library(home / "lib/libtorch_cuda.so", source + gpu_code(50, 60, 75, 80, 86, 90), [runtime, nccl, front])
    files = [
        code,
        library(home / "lib/libtorch_global_deps.so", "", [runtime], rpath="$ORIGIN/../../nvidia/cuda_runtime/lib"),
        library(home / "_C.so", "", [code], rpath="$ORIGIN/lib"),
    ]
    register(site, "torch", "2.7.0", files, [f"{name}=={version}" for name, (version, _) in wheels.items()])


def causes(report):
    """The findings that count, as `cause` or `cause:subject`."""
    return sorted(f"{f.cause}:{f.subject or ''}".rstrip(":") for f in report.findings if f.severity != "optional")
