/* Finds a transmitter's outlet. */
#include "io/live/transmit.h"
#include "io/source.h"

weir_status weir_transmitter_open(weir_transmitter **transmitter, const weir_source *source,
                                  const char *name, const weir_transmit_options *options,
                                  weir_error *error)
{
    *transmitter = NULL;
    const struct inlets inlets = {source->inlets, source->live_input_count};
    const char *device = name;
    const struct driver *driver;
    struct outlet *outlet;
    struct pacer pacer;
    if (pacer_start(&pacer, options->pace, options->rate, error) ||
        driver_for(&device, &driver, error) ||
        driver->open_outlet(&outlet, device, inlets, &options->dpdk, error))
        return error->status;
    return transmitter_open_on(transmitter, source, name, outlet, pacer, system_clock, error);
}
