#include "io/live/driver.h"

#include <dlfcn.h>
#include <string.h>

#include <weir/weir.h>

#define DPDK_PREFIX "dpdk:"

weir_status driver_for(const char **name, const struct driver **driver, weir_error *error)
{
    *driver = &libpcap_driver;
    if (strncmp(*name, DPDK_PREFIX, strlen(DPDK_PREFIX)) != 0)
        return WEIR_OK;
    /* Never closed, since DPDK can start only once in a process. */
    void *module = dlopen("libweir-dpdk.so." WEIR_VERSION, RTLD_NOW | RTLD_NODELETE);
    if (!module || !(*driver = dlsym(module, DPDK_DRIVER_SYMBOL)))
        return weir_fail(
            error, WEIR_ERROR_DEVICE,
            "cannot use %s: %s; install the package weir-dpdk, or build weir with libdpdk-dev",
            *name, dlerror());
    *name += strlen(DPDK_PREFIX);
    return WEIR_OK;
}
