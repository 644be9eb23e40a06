#include "dpdk/module.h"

const struct driver weir_dpdk_driver = {dpdk_open_inlet, dpdk_open_outlet};
