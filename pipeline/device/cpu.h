/* The CPU as a device. */
#ifndef PIPELINE_DEVICE_CPU_H
#define PIPELINE_DEVICE_CPU_H

#include "kernels/rabin/scan.h"
#include "pipeline/device/device.h"

/* `rabin` must outlive the device. */
weir_status cpu_open(struct device **device, const struct rabin *rabin,
                     struct rabin_variant variant, weir_error *error);

/* The device's `sight`, which does not use `device`. */
weir_status cpu_sight(struct device *device, weir_batch *batch, const weir_dedup *dedup,
                      weir_error *error);

void cpu_list(weir_device_visitor *visit, void *context);

#endif
