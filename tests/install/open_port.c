/* Succeeds if the library finds its DPDK module. */
#include <stdio.h>

#include <weir/weir.h>

int main(void)
{
    const char *name = "dpdk:net_ring0";
    weir_live_options options = weir_live_defaults();
    options.dpdk.eal = "--no-pci";
    weir_source *source;
    weir_error error;
    if (weir_source_open_live(&source, &name, 1, &options, &error)) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    weir_source_close(source);
    return 0;
}
