/* A stand-in for NVML, to go with standin_libcuda.c. */
#include <stdio.h>
#include <stdlib.h>

static int number(const char *name, int usual) { return getenv(name) ? atoi(getenv(name)) : usual; }
struct memory { unsigned long long total, free, used; };
struct process { unsigned pid; unsigned long long used; unsigned gpu_instance, compute_instance; };

int nvmlInitWithFlags(unsigned flags) { return number("STANDIN_NVML", 0); }
int nvmlInit_v2(void) { return nvmlInitWithFlags(0); }
const char *nvmlErrorString(int status) { return "stand-in"; }
int nvmlSystemGetDriverVersion(char *version, unsigned size) {
    snprintf(version, size, "%s", getenv("STANDIN_KERNEL") ? getenv("STANDIN_KERNEL") : RELEASE);
    return 0;
}
int nvmlDeviceGetHandleByUUID(const char *uuid, void **handle) { *handle = (void *)(long)uuid[5]; return 0; }
static int is_first(void *handle) { return (long)handle == '0'; }
int nvmlDeviceGetMemoryInfo(void *handle, struct memory *memory) {
    memory->total = (unsigned long long)number("STANDIN_TOTAL", 15360) << 20;
    memory->free = (unsigned long long)(is_first(handle) ? number("STANDIN_FREE", 15000) : 15000) << 20;
    memory->used = memory->total - memory->free;
    return 0;
}
int nvmlDeviceGetComputeRunningProcesses_v3(void *handle, unsigned *count, struct process *processes) {
    *count = is_first(handle) && number("STANDIN_HOLDER", 0);
    if (*count && !processes) return 7;
    if (*count) *processes = (struct process){number("STANDIN_HOLDER", 0), 14000ULL << 20, 0, 0};
    return 0;
}
