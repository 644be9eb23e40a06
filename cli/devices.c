/* weir devices */
#include <stdio.h>

#include <weir/engine.h>

#include "cli/commands.h"

static void print_device(void *context, const weir_device_info *device)
{
    (void)context;
    printf("%-11s %-9s %s\n", device->name, device->usable ? "usable" : "unusable", device->detail);
}

weir_status run_devices(const struct options *options, weir_error *error)
{
    (void)options, (void)error;
    weir_list_devices(print_device, NULL);
    return WEIR_OK;
}
