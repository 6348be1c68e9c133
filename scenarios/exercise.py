"""Run by a scenario's own Python: takes a framework as far as it goes without a GPU, then lists what is mapped."""

import ctypes
import sys
import traceback


def tensorflow():
    import tensorflow as tf

    print("GPUs:", len(tf.config.experimental.list_physical_devices("GPU")))
    if hasattr(tf.profiler, "experimental"):  # The profiler opens CUPTI.
        tf.profiler.experimental.start("profile")
    else:
        from tensorflow.python.eager import profiler

        profiler.start()


def torch():
    import torch

    print("available:", torch.cuda.is_available())
    print("cuDNN:", torch.backends.cudnn.version())
    import torchvision  # noqa: F401


def jax():
    import jax

    print(jax.devices())


def onnxruntime():
    import onnxruntime

    # A model of one Identity node, as a protobuf.
    value = b"\x12\x0a\x0a\x08\x08\x01\x12\x04\x0a\x02\x08\x01"
    node = b"\x0a\x10\x0a\x01x\x12\x01y\x22\x08Identity"
    graph = node + b"\x12\x01g" + b"\x5a\x0f\x0a\x01x" + value + b"\x62\x0f\x0a\x01y" + value
    model = b"\x08\x07\x3a" + bytes([len(graph)]) + graph + b"\x42\x02\x10\x0d"
    print("offered:", onnxruntime.get_available_providers())
    onnxruntime.InferenceSession(model, providers=["CUDAExecutionProvider"])


def cupy():
    import cupy

    print("NVRTC:", cupy.cuda.nvrtc.getVersion())
    for name in ("cublas", "curand", "cusparse", "cusolver", "cufft"):
        getattr(cupy.cuda, name)


def loaded_cudnn():
    """Ask the cuDNN that is loaded for its version. From 8 on, that makes it open its first part."""
    for line in open("/proc/self/maps"):  # noqa: SIM115
        if "/libcudnn.so" in line:
            print("cudnnGetVersion:", ctypes.CDLL(line.split(None, 5)[5].strip()).cudnnGetVersion())
            return


if __name__ == "__main__":
    for step in (globals()[sys.argv[1]], loaded_cudnn):
        try:
            step()
        except Exception:
            traceback.print_exc()
    with open("/proc/self/maps") as maps:
        print("\n".join("mapped " + path for path in {line.split(None, 5)[-1].strip() for line in maps}), flush=True)
