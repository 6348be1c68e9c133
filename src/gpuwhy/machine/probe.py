"""The child that asks the driver. It prints each answer as it gets it, so that a hang or a crash loses only the rest.

A line is `gpuwhy:` and a JSON object; later lines override earlier ones. `calling` names the call in progress.
"""

from __future__ import annotations

import ctypes
import json
from contextlib import suppress
from typing import Any

MARK = "gpuwhy:"
_CAPABILITY_MAJOR, _CAPABILITY_MINOR, _COMPUTE_MODE = 75, 76, 20
_MODES = {0: "default", 1: "exclusive", 2: "prohibited", 3: "exclusive"}
_MOST_GPUS = 256


def say(**answers: object) -> None:
    print(f"\n{MARK}{json.dumps(answers)}", flush=True)


def main(cuda_path: str, nvml_path: str) -> None:
    cuda, gpus = _ask_cuda(cuda_path) if cuda_path else (None, [])
    if nvml_path:
        with suppress(ImportError, OSError):
            _ask_nvml(nvml_path, gpus)
    for index, gpu in enumerate(gpus):
        if "free_mib" not in gpu:
            say(calling="cuDevicePrimaryCtxRetain")
            with suppress(AttributeError):
                gpu.update(_try_context(cuda, index))
    say(gpus=gpus, calling="")


def _ask_cuda(path: str) -> tuple[Any, list[dict[str, Any]]]:
    say(calling="dlopen")
    try:
        cuda = ctypes.CDLL(path)
        number = ctypes.c_int()
        say(calling="cuDriverGetVersion")
        if hasattr(cuda, "cuDriverGetVersion") and not cuda.cuDriverGetVersion(ctypes.byref(number)):
            say(cuda=number.value)
        say(calling="cuInit")
        status = cuda.cuInit(0)
        say(init_status=status, calling="cuDeviceGetCount")
        if not status and (status := cuda.cuDeviceGetCount(ctypes.byref(number))):
            say(init_status=status)
        gpus = [] if status else [_describe(cuda, index) for index in range(min(number.value, _MOST_GPUS))]
    except (OSError, AttributeError) as error:
        say(error=str(error))
        return None, []
    say(gpus=gpus)
    return cuda, gpus


def _device(cuda: Any, index: int) -> ctypes.c_int:
    device = ctypes.c_int(index)
    with suppress(AttributeError):
        cuda.cuDeviceGet(ctypes.byref(device), index)
    return device


def _describe(cuda: Any, index: int) -> dict[str, Any]:
    device = _device(cuda, index)
    name, uuid, total = ctypes.create_string_buffer(256), ctypes.create_string_buffer(16), ctypes.c_size_t()
    major, minor, mode = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    calls: list[tuple[Any, ...]] = [
        ("cuDeviceGetName", name, 255),
        ("cuDeviceComputeCapability", ctypes.byref(major), ctypes.byref(minor)),
        ("cuDeviceGetAttribute", ctypes.byref(mode), _COMPUTE_MODE),
        ("cuDeviceTotalMem_v2", ctypes.byref(total)),
        ("cuDeviceGetUuid", uuid),
    ]
    for function, *arguments in calls:
        with suppress(AttributeError):  # Old drivers lack some, and new ones may drop some.
            getattr(cuda, function)(*arguments, device)
    if not major.value and hasattr(cuda, "cuDeviceGetAttribute"):
        cuda.cuDeviceGetAttribute(ctypes.byref(major), _CAPABILITY_MAJOR, device)
        cuda.cuDeviceGetAttribute(ctypes.byref(minor), _CAPABILITY_MINOR, device)
    digits = uuid.raw.hex()
    groups = digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]
    return {
        "name": name.value.decode("utf-8", "replace"),
        "capability": f"{major.value}.{minor.value}" if major.value else "",
        "uuid": "GPU-" + "-".join(groups) if any(uuid.raw) else "",
        "total_mib": total.value >> 20 or None,
        "compute_mode": _MODES.get(mode.value, ""),
    }


def _try_context(cuda: Any, index: int) -> dict[str, int]:
    device, context, free, total = _device(cuda, index), ctypes.c_void_p(), ctypes.c_size_t(), ctypes.c_size_t()
    primary = hasattr(cuda, "cuDevicePrimaryCtxRetain")
    create, flags = (cuda.cuDevicePrimaryCtxRetain, ()) if primary else (cuda.cuCtxCreate_v2, (0,))
    if status := create(ctypes.byref(context), *flags, device):
        return {"context_status": status}
    try:
        with suppress(AttributeError):
            cuda.cuCtxSetCurrent(context)
        failed = cuda.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
        return {} if failed or not total.value else {"free_mib": free.value >> 20, "total_mib": total.value >> 20}
    finally:
        with suppress(AttributeError):
            if primary:
                cuda.cuDevicePrimaryCtxRelease(device)
            else:
                cuda.cuCtxDestroy_v2(context)


def _ask_nvml(path: str, gpus: list[dict[str, Any]]) -> None:
    say(calling="nvmlInit")
    ctypes.CDLL(path)  # The binding asks for it by name, and so gets this copy.
    import pynvml

    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        say(nvml_status=error.value)
        return
    say(nvml_status=0, calling="NVML's device queries")
    with suppress(pynvml.NVMLError):
        say(kernel=_text(pynvml.nvmlSystemGetDriverVersion()))
    for gpu in gpus:
        with suppress(pynvml.NVMLError):
            # NVML numbers GPUs its own way, so only the UUID is sure to name the same one.
            if gpu["uuid"]:
                handle = pynvml.nvmlDeviceGetHandleByUUID(gpu["uuid"])
            elif len(gpus) == pynvml.nvmlDeviceGetCount() == 1:
                handle = pynvml.nvmlDeviceGetHandleByIndex(0)
            else:
                continue
            memory = pynvml.nvmlDeviceGetMemoryInfo(handle)
            gpu.update(free_mib=memory.free >> 20, total_mib=memory.total >> 20)
            users = pynvml.nvmlDeviceGetComputeRunningProcesses(handle)
            gpu["holders"] = [(user.pid, (user.usedGpuMemory or 0) >> 20) for user in users]
    say(gpus=gpus)


def _text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else value
