/* Stands in for libnvidia-ml.so.1 and libcuda.so.1. A sound GPU is idle and cool. A file in the
 * folder STATE, under a GPU's PCI address, changes that with lines such as "heat 91".
 *
 * With -DHEADERS it takes its types from NVIDIA's nvml.h and cuda.h, and so compiles only if each
 * function has the signature, and each number the value, that they give. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef HEADERS
#include <cuda.h>
#include <nvml.h>
#include <stddef.h>
_Static_assert(NVML_ERROR_GPU_IS_LOST == 15 && NVML_DEVICE_UUID_V2_BUFFER_SIZE == 96, "");
_Static_assert(NVML_CLOCK_SM == 1 && NVML_TEMPERATURE_GPU == 0 && NVML_PERF_POLICY_THERMAL == 1, "");
_Static_assert(NVML_MEMORY_ERROR_TYPE_UNCORRECTED == 1 && NVML_VOLATILE_ECC == 0, "");
_Static_assert(nvmlClocksThrottleReasonSwPowerCap == 0x04 && nvmlClocksThrottleReasonHwSlowdown == 0x08, "");
_Static_assert(nvmlClocksThrottleReasonSwThermalSlowdown == 0x20, "");
_Static_assert(nvmlClocksThrottleReasonHwThermalSlowdown == 0x40, "");
_Static_assert(nvmlClocksThrottleReasonHwPowerBrakeSlowdown == 0x80, "");
_Static_assert(sizeof(nvmlUtilization_t) == 8 && offsetof(nvmlUtilization_t, gpu) == 0, "");
_Static_assert(sizeof(nvmlMemory_t) == 24 && offsetof(nvmlMemory_t, used) == 16, "");
_Static_assert(sizeof(nvmlViolationTime_t) == 16 && offsetof(nvmlViolationTime_t, violationTime) == 8, "");
_Static_assert(sizeof(CUdeviceptr) == 8 && sizeof(CUdevice) == 4, "");
#else
typedef unsigned nvmlReturn_t, nvmlClockType_t, nvmlTemperatureSensors_t, nvmlMemoryErrorType_t,
    nvmlEccCounterType_t, nvmlPerfPolicyType_t, CUresult;
typedef void *nvmlDevice_t, *CUcontext;
typedef struct { unsigned gpu, memory; } nvmlUtilization_t;
typedef struct { unsigned long long total, free, used; } nvmlMemory_t;
typedef struct { unsigned long long referenceTime, violationTime; } nvmlViolationTime_t;
typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
#endif

/* A handle is a GPU's bus. */
static long state(const void *device, const char *wanted, long usual) {
    char path[4096], name[32];
    long value;
    snprintf(path, sizeof path, "%s/0000:%02x:00.0", STATE, (unsigned)(uintptr_t)device);
    FILE *file = fopen(path, "r");
    while (file && fscanf(file, "%31s %li", name, &value) == 2)
        if (!strcmp(name, wanted)) usual = value;
    if (file) fclose(file);
    return usual;
}

static uintptr_t bus(const char *address) { return strtoul(address + 5, NULL, 16); }

#define GIVE(place, name, usual) return place = state(gpu, name, usual), state(gpu, "error", 0)

nvmlReturn_t nvmlInit_v2(void) { return 0; }
nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *address, nvmlDevice_t *gpu) {
    return *gpu = (nvmlDevice_t)bus(address), 0;
}
nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t gpu, char *uuid, unsigned size) {
    long number = state(gpu, "uuid", -1);
    return number < 0 ? 3 : (snprintf(uuid, size, "GPU-k80-%ld", number), 0);
}
nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t gpu, nvmlTemperatureSensors_t sensor, unsigned *heat) {
    GIVE(*heat, sensor == 0 ? "heat" : "", 35);
}
nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t gpu, nvmlUtilization_t *use) { GIVE(use->gpu, "busy", 0); }
nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t gpu, nvmlMemory_t *memory) { GIVE(memory->used, "memory", 4096); }
nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t gpu, unsigned *power) { GIVE(*power, "milliwatts", 26000); }
nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t gpu, nvmlClockType_t clock, unsigned *mhz) {
    GIVE(*mhz, clock == 1 ? "clock" : "", 875);
}
nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t gpu, nvmlClockType_t clock, unsigned *mhz) {
    GIVE(*mhz, "", clock == 1 ? 875 : 0);
}
nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t gpu, nvmlMemoryErrorType_t kind,
                                         nvmlEccCounterType_t since, unsigned long long *count) {
    GIVE(*count, since != 0 ? "" : kind == 1 ? "uncorrected" : "corrected", 0);
}
nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t gpu, unsigned long long *reasons) {
    GIVE(*reasons, "reasons", 1);
}
nvmlReturn_t nvmlDeviceGetViolationStatus(nvmlDevice_t gpu, nvmlPerfPolicyType_t policy, nvmlViolationTime_t *time) {
    GIVE(time->violationTime, policy == 1 ? "hot_ns" : "", 0);
}

static __thread CUcontext current;

CUresult cuInit(unsigned flags) { return flags; }
CUresult cuDeviceGetByPCIBusId(CUdevice *gpu, const char *address) { return *gpu = bus(address), 0; }
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice gpu) { return *context = (CUcontext)(uintptr_t)gpu, 0; }
CUresult cuDevicePrimaryCtxRelease_v2(CUdevice gpu) { return gpu == 0; }
CUresult cuCtxSetCurrent(CUcontext context) { return current = context, 0; }
CUresult cuCtxSynchronize(void) { return 0; }
CUresult cuMemAllocHost_v2(void **memory, size_t size) { return (*memory = malloc(size)) == NULL; }
CUresult cuMemFreeHost(void *memory) { return free(memory), 0; }
CUresult cuMemAlloc_v2(CUdeviceptr *memory, size_t size) { return *memory = size, state(current, "error", 0); }
CUresult cuMemFree_v2(CUdeviceptr memory) { return memory == 0; }
CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t size) {
    usleep(state(current, "copy_us", 5000));
    return to != size || !from;
}
